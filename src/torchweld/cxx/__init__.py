"""Facts from C++ text, for the callers that must not wait for a compiler."""
