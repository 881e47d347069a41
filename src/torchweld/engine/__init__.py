"""Actions, the scheduler that runs them and the cache that knows which are current."""
