"""Turn functions written in NumPy's style into LLVM code, for the CPU and CUDA kernels."""
