"""From a source file to an object: planning, the choice of compiler and the shortcuts."""
