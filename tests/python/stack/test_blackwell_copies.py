"""Blackwell's copies and tensor maps, held to NVIDIA's own code."""

import subprocess
from importlib.metadata import distribution
from pathlib import Path

from harness import run_warpgrind

# The CuTe DSL writes tensor maps itself, so it shows where the fields that Blackwell adds belong.
LOADS = """
import cutlass, cutlass.cute as cute, torch
from cutlass.cute.nvgpu import cpasync
from cutlass.cute.runtime import make_ptr
from cuda.bindings import driver

@cute.kernel
def show(atom: cute.CopyAtom, out: cute.Pointer):
    cpasync.copy_tensormap(atom, out)

def compare(element, in_shared, swizzle, width, driver_type, driver_swizzle):
    @cute.jit
    def start(data: cute.Pointer, out: cute.Pointer):
        tensor = cute.make_tensor(data, cute.make_layout((40, 1024), stride=(2048, 1)))
        box = cute.make_composed_layout(cute.make_swizzle(*swizzle), 0, cute.make_layout((8, width), stride=(width, 1)))
        load = cpasync.CopyBulkTensorTileG2SOp()
        atom, _ = cpasync.make_tiled_tma_atom(load, tensor, box, (8, width), internal_type=in_shared)
        show(atom, out).launch(grid=(1, 1, 1), block=(1, 1, 1))

    data, out = torch.zeros(1 << 20, device="cuda"), torch.zeros(16, dtype=torch.int64, device="cuda")
    pointer = lambda kind, of: make_ptr(kind, of.data_ptr(), cutlass.AddressSpace.gmem, assumed_align=128)
    start(pointer(element, data), pointer(cutlass.Int64, out))
    wide, narrow = driver.cuuint64_t, driver.cuuint32_t
    _, ours = driver.cuTensorMapEncodeTiled(
        getattr(driver.CUtensorMapDataType, "CU_TENSOR_MAP_DATA_TYPE_" + driver_type), 2, data.data_ptr(),
        [wide(1024), wide(40)], [wide(256 * element.width)], [narrow(width), narrow(8)], [narrow(1), narrow(1)],
        driver.CUtensorMapInterleave(0), getattr(driver.CUtensorMapSwizzle, "CU_TENSOR_MAP_SWIZZLE_" + driver_swizzle),
        driver.CUtensorMapL2promotion(2), driver.CUtensorMapFloatOOBfill(0))
    words = [[int(word) % 2**64 for word in each[:8]] for each in (out.tolist(), ours.opaque)]
    for each in words:
        each[1] &= ~(1 << 1 | 1 << 21)  # the engine reads neither bit
    assert words[0] == words[1], (driver_type, driver_swizzle, words)

compare(cutlass.Float4E2M1FN, None, (3, 4, 3), 256, "16U4_ALIGN8B", "128B")
compare(cutlass.Float4E2M1FN, cutlass.Uint8, (3, 4, 3), 128, "16U4_ALIGN16B", "128B")
compare(cutlass.Float6E2M3FN, cutlass.Uint8, (3, 4, 3), 128, "16U6_ALIGN16B", "128B")
compare(cutlass.Float32, None, (2, 5, 2), 32, "FLOAT32", "128B_ATOM_32B")
compare(cutlass.Float32, None, (1, 6, 1), 32, "FLOAT32", "128B_ATOM_64B")
"""


def test_packed_types_and_swizzle_atoms_are_encoded_as_the_cute_dsl_does(python, tmp_path):
    result = python(LOADS, env={"CUTE_DSL_CACHE_DIR": str(tmp_path)}, options=["--arch", "sm_100a"])
    assert result.clean and result.report["stats"]["launches"] == 5, str(result)


def test_cubs_scan_for_sm_100_is_exact_and_silent(tmp_path):
    toolkit = Path(str(distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13")))
    flags = ["-std=c++17", "-lineinfo", "-gencode=arch=compute_100,code=compute_100", f"-L{toolkit}/lib", "--keep"]
    source = Path(__file__).parent / "data/scan.cu"
    subprocess.run([toolkit / "bin/nvcc", *flags, source, "-o", "scan"], cwd=tmp_path, check=True)
    ptx = (tmp_path / "scan.ptx").read_text()
    assert all(word in ptx for word in ("clusterlaunchcontrol.try_cancel", ".ignore_oob", ".cp_mask"))
    for seed in "127":
        result = run_warpgrind(tmp_path / "scan", options=["--seed", seed])
        assert result.clean and result.stdout == "111", str(result)
