"""Read an unmodified setup.py project by running it in the target's own Python."""
