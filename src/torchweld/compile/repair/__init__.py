"""Make aged and Linux-only code build, in a copy, and only where it would not otherwise."""
