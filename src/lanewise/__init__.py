"""An optimizing compiler for GPU kernels."""
