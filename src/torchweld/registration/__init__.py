"""Which objects register ops and classes with torch, and the order in which they must start."""
