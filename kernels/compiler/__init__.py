"""The small compiler in which kernels are written: registers, memory, control flow and how to run them."""
