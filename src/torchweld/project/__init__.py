"""What to build, whichever front end read it."""
