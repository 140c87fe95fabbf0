"""Many passes that answer one question: which algorithm, what back-off, how many bits, what yield."""
