"""Games in main memory, and the kernels that play them."""
