"""Runs the cases that the arguments name, and prints each one's largest error and the instructions that it used."""

import json
import re
import sys
from functools import partial

import torch
import triton
import triton.language as tl

M, N, K = 200, 136, 512  # the edges of the product lie inside tiles
TILE = 128


@triton.jit
def load_rows(matrix, rows, count, start, length, WIDTH: tl.constexpr):
    places = rows[:, None] * length + start + tl.arange(0, WIDTH)[None, :]
    return tl.load(matrix + places, mask=rows[:, None] < count, other=0.0)


@triton.jit
def store_tile(matrix, tile, rows, columns, height, width):
    inside = (rows[:, None] < height) & (columns[None, :] < width)
    tl.store(matrix + rows[:, None] * width + columns[None, :], tile, mask=inside)


@triton.jit
def matmul(a, b, d, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        total = tl.dot(load_rows(a, rows, m, start, k, DEPTH), load_rows(b, columns, n, start, k, DEPTH).T, total)
    store_tile(d, total, rows, columns, m, n)


@triton.jit
def scaled_matmul(a, a_scales, b, b_scales, d, m, n, k, TILE: tl.constexpr, FORMAT: tl.constexpr, BLOCK: tl.constexpr):
    PER_BYTE: tl.constexpr = 2 if FORMAT == "e2m1" else 1
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        left = load_rows(a, rows, m, start // PER_BYTE, k // PER_BYTE, TILE // PER_BYTE)
        right = load_rows(b, columns, n, start // PER_BYTE, k // PER_BYTE, TILE // PER_BYTE)
        left_scales = load_rows(a_scales, rows, m, start // BLOCK, k // BLOCK, TILE // BLOCK)
        right_scales = load_rows(b_scales, columns, n, start // BLOCK, k // BLOCK, TILE // BLOCK)
        total = tl.dot_scaled(left, left_scales, FORMAT, right.T, right_scales, FORMAT, total)
    store_tile(d, total, rows, columns, m, n)


@triton.jit
def attend(q, k, v, out, length, scale, WIDTH: tl.constexpr, TILE: tl.constexpr, CAUSAL: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    queries = load_rows(q, rows, length, 0, WIDTH, WIDTH)
    largest = tl.full((TILE,), -float("inf"), tl.float32)
    weight = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, length, WIDTH):
        keys = start + tl.arange(0, WIDTH)
        seen = keys[None, :] < length
        if CAUSAL:
            seen &= keys[None, :] <= rows[:, None]
        scores = tl.where(seen, tl.dot(queries, load_rows(k, keys, length, 0, WIDTH, WIDTH).T) * scale, -float("inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        shares, decay = tl.exp(scores - new_largest[:, None]), tl.exp(largest - new_largest)
        weight = weight * decay + tl.sum(shares, 1)
        total = tl.dot(shares.to(tl.float16), load_rows(v, keys, length, 0, WIDTH, WIDTH), total * decay[:, None])
        largest = new_largest
    store_tile(out, total / weight[:, None], rows, tl.arange(0, WIDTH), length, WIDTH)


def product_outcome(kernel, d, a, b):
    """The error is relative to the sum of the terms' magnitudes."""
    return kernel, (d.cpu() - a @ b.T).abs() / (a.abs() @ b.abs().T), 2**-20


def run_matmul(dtype):
    a, b = torch.randn(M, K).to(dtype), torch.randn(N, K).to(dtype)
    d = torch.empty(M, N, device="cuda")
    kernel = matmul[triton.cdiv(M, TILE), triton.cdiv(N, TILE)](a.cuda(), b.cuda(), d, M, N, K, TILE, 64, num_stages=2)
    return product_outcome(kernel, d, a.double(), b.double())


def scaled_matrix(rows, form, block):
    """The elements and the scales on the GPU, and the numbers that they stand for."""
    if form == "e2m1":
        codes = torch.randint(16, (rows, K), dtype=torch.uint8)
        magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=torch.float64)
        elements, values = codes[:, ::2] | codes[:, 1::2] << 4, torch.cat([magnitudes, -magnitudes])[codes.long()]
    else:
        elements = torch.randn(rows, K).to(torch.float8_e4m3fn)
        values = elements.double()
    if block == 32:
        scales = torch.randint(124, 131, (rows, K // block), dtype=torch.uint8)
        factors = 2 ** (scales.double() - 127)
    else:
        scales = (0.1 + 4 * torch.rand(rows, K // block)).to(torch.float8_e4m3fn)
        factors = scales.double()
    return (elements.cuda(), scales.cuda()), values * factors.repeat_interleave(block, 1)


def run_scaled(form, block):
    (left, a), (right, b) = scaled_matrix(M, form, block), scaled_matrix(N, form, block)
    d = torch.empty(M, N, device="cuda")
    grid = triton.cdiv(M, TILE), triton.cdiv(N, TILE)
    return product_outcome(scaled_matmul[grid](*left, *right, d, M, N, K, TILE, form, block, num_stages=2), d, a, b)


def run_attention(causal):
    width = 64
    q, k, v = (torch.randn(M, width).half() for _ in range(3))
    out = torch.empty(M, width, device="cuda")
    kernel = attend[(triton.cdiv(M, TILE),)](q.cuda(), k.cuda(), v.cuda(), out, M, width**-0.5, width, TILE, causal)
    wanted = torch.nn.functional.scaled_dot_product_attention(q.double(), k.double(), v.double(), is_causal=causal)
    return kernel, (out.cpu() - wanted).abs(), 2**-10  # the shares are rounded to f16


CASES = {
    "matmul-f16": partial(run_matmul, torch.float16),
    "matmul-e4m3": partial(run_matmul, torch.float8_e4m3fn),
    "scaled-mxfp8": partial(run_scaled, "e4m3", 32),
    "scaled-mxfp4": partial(run_scaled, "e2m1", 32),
    "scaled-nvfp4": partial(run_scaled, "e2m1", 16),
    "attention": partial(run_attention, False),
    "causal-attention": partial(run_attention, True),
}


def outcome(name):
    torch.manual_seed(1)
    kernel, errors, tolerance = CASES[name]()
    instructions = re.findall(r"\b[a-z]\w*(?:\.[\w:]+)+", kernel.asm["ptx"])
    return {"error": errors.max().item(), "tolerance": tolerance, "instructions": sorted(set(instructions))}


print(json.dumps({name: outcome(name) for name in sys.argv[1:]}))
