#!/usr/bin/env python3
"""Prints the table of docs/figures.md, or the named sections of it: PYTHON bench/table.py [SECTION...].

PYTHON needs torch for the sections `tensor`, `pytorch` and `ranks`. Run it on a machine that does nothing else.
Exits 1 if a target is missed.
"""

import sys

import collectives
import growth
import in_pytorch
import operations
import peers
import programs
from measuring import missed

SECTIONS = {
    "rates": programs.rates,
    "numbers": programs.cost_of_numbers,
    "tools": programs.beside_compute_sanitizer,
    "regular": peers.regular,
    "irregular": peers.irregular,
    "tensor": peers.tensor_cores,
    "cores": programs.many_cores,
    "growth": growth.growth,
    "memory": growth.memory,
    "matrices": operations.matrices,
    "small": operations.small_operations,
    "pytorch": in_pytorch.overheads,
    "ranks": collectives.beside_gloo,
}


def main(*names: str) -> int:
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"unknown section `{min(unknown)}`; use {', '.join(SECTIONS)}")
    print("| Measure | Figure | Target |\n|---|---|---|")
    for name in names or SECTIONS:
        SECTIONS[name]()
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
