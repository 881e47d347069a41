"""Readers of pyproject.toml, setup.py and CMake projects."""
