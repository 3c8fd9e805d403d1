BLOCK_SCALED = """
import torch
rows, columns, depth = 256, 128, 256
def scaled(count):
    values, powers = torch.randint(-3, 4, (count, depth)).float(), 2.0 ** torch.randint(-2, 3, (count, depth // 32))
    r, c = torch.arange(count)[:, None], torch.arange(depth // 32)
    tiled = torch.zeros(powers.numel())
    tiled[(r // 128 * (depth // 128) + c // 4) * 512 + r % 32 * 16 + r % 128 // 32 * 4 + c % 4] = powers
    exact = values * powers.repeat_interleave(32, 1)
    return values.to(torch.float8_e4m3fn).cuda(), tiled.to(torch.float8_e8m0fnu).cuda(), exact
(a, scale_a, exact_a), (b, scale_b, exact_b) = scaled(rows), scaled(columns)
assert torch._scaled_mm(a, b.T, scale_a, scale_b, out_dtype=torch.float32).cpu().equal(exact_a @ exact_b.T)
"""


def test_block_scales_lie_in_tiles(python):
    result = python(BLOCK_SCALED, options=["--arch", "sm_100a"])
    assert result.clean, str(result)
