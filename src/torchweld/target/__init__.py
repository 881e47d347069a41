"""The systems, processors and GPU vendors that binaries are built for."""
