"""The way back to Triton's own back ends for NVIDIA and AMD."""

from lanewise.backend.triton.writer import to_ttir

__all__ = ["to_ttir"]
