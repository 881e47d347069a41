"""Compile .cu files in steps, with the device code left to NVIDIA's compiler."""
