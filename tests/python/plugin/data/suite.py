"""A user's tests. test_plugin.py says how each must end."""

import ctypes
import os
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

import gpu
import pytest


@pytest.fixture(scope="session")
def shared():
    with gpu.ints(8) as data:
        gpu.runtime.cudaMemset(data, 0, ctypes.c_size_t(32))
        yield data


@pytest.fixture(scope="session")
def server():
    program = "import sys, gpu\nfor line in sys.stdin: gpu.fill(8, int(line)); print(flush=True)"
    with subprocess.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1, text=True, bufsize=1) as process:
        yield lambda count: (process.stdin.write(f"{count}\n"), process.stdout.readline())


@pytest.fixture
def bad_setup():
    gpu.fill(8, 9)


@pytest.fixture
def bad_teardown():
    yield
    gpu.fill(8, 9)


@pytest.fixture
def waiting_kernel():
    flag = ctypes.POINTER(ctypes.c_int)()
    gpu.runtime.cudaMallocHost(ctypes.byref(flag), ctypes.c_size_t(4))
    flag[0] = 0
    gpu.kernels.wait_for(flag)
    yield
    flag[0] = 1
    assert gpu.runtime.cudaFreeHost(flag) == 0


def test_clean():
    gpu.fill(8, 8)


@pytest.mark.parametrize("size", [8, 12])
def test_same_bug(size):
    gpu.fill(size, 13)


def test_setup(bad_setup):
    pass


def test_teardown(bad_teardown):
    pass


def test_pending(shared):
    gpu.kernels.write_late(shared, 8)


def test_own_failure_too():
    gpu.fill(8, 9)
    raise ValueError("the test's own")


def test_skips_afterwards():
    gpu.fill(8, 9)
    pytest.skip("too late")


@pytest.mark.xfail(reason="wrong numbers")
def test_xfail():
    gpu.fill(8, 9)
    raise ValueError


class TestCase(unittest.TestCase):
    def test_unittest(self):
        gpu.fill(8, 9)


def test_subprocess():
    subprocess.run([sys.executable, "-c", "import gpu; gpu.fill(8, 9)"], check=True)


@pytest.mark.parametrize("count", [8, 9, 7, 10])
def test_server(server, count):
    server(count)


def test_assertion():
    gpu.kernels.require_zero(1)
    assert gpu.runtime.cudaDeviceSynchronize() != 0


@pytest.fixture(scope="session")
def other_thread():
    with ThreadPoolExecutor(1) as thread:
        yield lambda function: thread.submit(function).result()


def test_error_on_another_thread(other_thread):
    gpu.kernels.require_zero(1)
    assert other_thread(gpu.runtime.cudaDeviceSynchronize) != 0


def test_that_thread_afterwards(other_thread):
    assert other_thread(gpu.runtime.cudaGetLastError) == 0


def test_deadlock(shared):
    gpu.kernels.wait_for(ctypes.c_void_p(shared.value + 4))


def test_endless():
    with gpu.ints(32) as data:
        gpu.runtime.cudaMemset(data, 0, ctypes.c_size_t(128))
        gpu.kernels.write_endlessly(data)


def test_unsupported_instruction():
    gpu.launch_ptx("frobnicate;")


def test_unsupported_call():
    gpu.runtime.cudaGraphicsUnregisterResource(None)


@pytest.mark.parametrize("attempt", [1, 2])
def test_no_ptx(attempt):
    ctypes.CDLL(os.environ["MACHINE_CODE"]).require_zero(0)


def test_after_sticky_errors(shared):
    assert gpu.runtime.cudaGetLastError() == 0
    gpu.kernels.fill(shared, 1)
    assert gpu.read(shared, 2) == [7, 0]


def test_fixture_with_a_waiting_kernel(waiting_kernel):
    pass


def test_warning():
    with gpu.ints(32) as data:
        gpu.kernels.fill(data, 8)
        gpu.read(data, 32)


def test_failure_with_its_cause():
    with gpu.ints(48) as data:
        gpu.kernels.fill(data, 8)
        gpu.read(data, 48)
    pytest.fail("the test's own")


@pytest.mark.warpgrind(expect="out-of-bounds", match="of 32 bytes")
def test_expected():
    gpu.fill(8, 9)


@pytest.mark.warpgrind(expect="assertion")
def test_expected_assertion():
    with gpu.ints(8):  # its free fails
        gpu.kernels.require_zero(1)


@pytest.mark.warpgrind(expect="out-of-bounds")
def test_absent():
    gpu.fill(8, 8)


@pytest.mark.warpgrind(expect="out-of-bounds", match="of 64 bytes")
def test_other_text():
    gpu.fill(8, 9)


@pytest.mark.warpgrind(expect=["api-error"])
def test_one_more_than_declared():
    gpu.runtime.cudaSetDevice(5)
    gpu.fill(8, 9)


@pytest.mark.warpgrind(expect="out-of-bound")
def test_misspelt():
    pass


@pytest.mark.warpgrind(skip="too large")
def test_too_large():
    raise ValueError


def test_no_kernel():
    with gpu.ints(1):
        pass


def test_crash():
    gpu.fill(8, 9)
    os._exit(0)
