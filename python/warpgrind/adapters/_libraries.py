"""Where warpgrind's own libraries are. A run imports this package from a folder beside them."""

from pathlib import Path

FOLDER = Path(__file__).parents[3]
