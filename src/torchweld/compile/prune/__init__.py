"""Spare the compiler the parts of torch's headers that a file has no way to name."""
