"""FlashInfer builds a shared library for each variant of an operator when a program first calls it."""
