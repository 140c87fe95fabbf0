"""Many passes that answer one question: which algorithm, what back-off, how many bits, what yield.

Each study's result has a `name` for its files, `passed`, and `summary()`, `rows()` and `plot()`.
"""
