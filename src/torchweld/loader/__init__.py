"""Where a system's loader looks for libraries, and which ones are known by name."""
