"""From CUDA C++ and HIP to PTX, by way of NVIDIA's compiler."""

from lanewise.frontend.cxx.sources import Unit, is_template_name, read_ptx

__all__ = ["Unit", "is_template_name", "read_ptx"]
