"""Says what a kernel costs, line by line, with no GPU."""
