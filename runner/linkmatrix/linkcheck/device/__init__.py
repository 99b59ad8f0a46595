"""CUDA and SYCL device code: what a binary holds, and the rules over it."""
