"""Launches on the CPU. The path of a repeated launch is native code, generated once a process."""
