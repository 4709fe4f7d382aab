"""The reference interpreter: slow, obvious, and the definition of what a kernel means."""

from lanewise.ir.interpreter.scheduler import interpret

__all__ = ["interpret"]
