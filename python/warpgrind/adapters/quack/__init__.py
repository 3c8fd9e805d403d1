"""quack, a library of kernels in the CuTe DSL."""
