"""Inductor, the compiler behind `torch.compile`."""
