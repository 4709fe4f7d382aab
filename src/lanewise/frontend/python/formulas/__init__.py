"""Library functions that are themselves written in the kernel language.

They are inlined like any other, but their ops keep the line of the call.
"""
