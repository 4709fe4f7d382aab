"""What can be known about a kernel without changing it. Each analysis is sound and incomplete."""
