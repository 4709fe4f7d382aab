"""Structured SSA for one thread of a kernel. `ops` lists the operations and their meaning."""
