# The CUDA back end, a library of its own that is loaded at the first use of a GPU.
