"""Triton's kernels, launched as before. The modules here need the `triton` extra."""
