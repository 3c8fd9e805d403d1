"""Writes a PTX kernel from a seed. Each is free of races and undefined values, and the manual fixes its result.

Any change to what a seed gives needs a new recording on a GPU.
"""

from generator.kernel import Kernel, generate

__all__ = ["Kernel", "generate"]
