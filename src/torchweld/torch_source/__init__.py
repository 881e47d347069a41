"""Build PyTorch or LibTorch from a checkout: preflight, plan, scripts and the watched run."""
