"""Cut a preprocessed file down to the declarations that its own text can reach.

It runs in a process of its own, so that many files are pruned at once. That starts quickly, since
it needs only the standard library.
"""
