"""The C library: the same kernels, compiled for any processor, behind checked calls."""
