"""The number types of a kernel, in floating and in fixed point, and their functions."""
