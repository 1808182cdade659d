"""The numba kernels. They allocate nothing and check nothing: their callers do both."""
