"""Build a CMake project: CMake plans, and its graph is carried out here, on the fast path."""
