"""Runs inside the target's Python, which lacks torchweld: import only the standard library here."""
