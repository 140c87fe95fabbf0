"""Arithmetic: fixed sizes, no allocation, no I/O."""
