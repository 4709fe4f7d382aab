"""Launches on NVIDIA's GPUs, through cuda-core, which is imported only where there is a driver."""
