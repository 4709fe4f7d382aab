"""From CUDA C++ and HIP to PTX, by way of NVIDIA's compiler."""

from lanewise.frontend.cxx.sources import Flavour, Unit, is_template_name, read_ptx

__all__ = ["Flavour", "Unit", "is_template_name", "read_ptx"]
