"""Build PyTorch or LibTorch from a checkout: check, plan, then run or write a script."""
