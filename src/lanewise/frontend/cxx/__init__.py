"""From CUDA C++ and HIP to PTX, by way of NVIDIA's compiler."""

from lanewise.frontend.cxx.options import StrPath, read_options
from lanewise.frontend.cxx.sources import Flavour, Unit, is_template_name, read_ptx

__all__ = ["Flavour", "StrPath", "Unit", "is_template_name", "read_options", "read_ptx"]
