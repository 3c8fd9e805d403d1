"""JAX, with its stock CUDA plugin."""
