"""What each instruction does: one file a family. `step` says how a family is written."""

from lanewise.frontend.ptx.instructions import floats

__all__ = ["floats"]
