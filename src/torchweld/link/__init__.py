"""From objects to binaries that start: link actions and their repairs."""
