"""Under `--on gpu`: each framework takes every array from the stream-ordered allocator, which warpgrind guards."""
