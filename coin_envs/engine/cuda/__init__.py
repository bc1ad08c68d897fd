"""Games on an NVIDIA GPU, and the kernels that play them."""
