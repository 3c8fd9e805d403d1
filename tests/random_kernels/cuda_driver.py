"""Runs a kernel through the CUDA driver API: a GPU's driver, or warpgrind's if this process runs under it."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

from generator import Kernel

STACK_BYTES = 8192  # the driver cannot work out what recursion and alloca need
LIMIT_STACK_SIZE = 0
JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES, JIT_OPTIMIZATION_LEVEL = 5, 6, 7


class DriverError(Exception):
    pass


class Driver:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise DriverError(f"{error}: this needs a GPU, or `warpgrind run`") from None
        self._device, context = c_int(), c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(self._device), 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), self._device)
        self._call("cuCtxSetCurrent", context)
        self._call("cuCtxSetLimit", LIMIT_STACK_SIZE, c_size_t(STACK_BYTES))

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, function)(*arguments):
            name = ctypes.c_char_p()
            self._library.cuGetErrorName(status, byref(name))
            raise DriverError(f"{function}: {name.value.decode() if name.value else status}")

    def describe(self) -> str:
        name, version = ctypes.create_string_buffer(256), c_int()
        self._call("cuDeviceGetName", name, len(name), self._device)
        self._call("cuDriverGetVersion", byref(version))
        return f"{name.value.decode()}, driver of CUDA {version.value // 1000}.{version.value % 1000 // 10}"

    def _load(self, text: str, optimise: bool) -> c_void_p:
        module, log = c_void_p(), ctypes.create_string_buffer(4096)
        options = (c_int * 3)(JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES, JIT_OPTIMIZATION_LEVEL)
        values = (c_void_p * 3)(ctypes.addressof(log), len(log), 4 if optimise else 0)
        try:
            self._call("cuModuleLoadDataEx", byref(module), text.encode(), len(options), options, values)
        except DriverError as error:
            raise DriverError(f"{error} {log.value.decode(errors='replace')}".strip()) from None
        return module

    def run(self, kernel: Kernel, optimise: bool) -> bytes:
        """Returns the buffer as the kernel left it."""
        module, function, buffer = self._load(kernel.text, optimise), c_void_p(), c_uint64()
        size, result = c_size_t(len(kernel.buffer)), ctypes.create_string_buffer(len(kernel.buffer))
        argument = ctypes.create_string_buffer(kernel.argument)
        arguments = (c_void_p * 2)(ctypes.addressof(buffer), ctypes.addressof(argument))
        shape = (*kernel.plan.grid, *kernel.plan.block, kernel.dynamic_shared_bytes)
        self._call("cuModuleGetFunction", byref(function), module, kernel.name.encode())
        self._call("cuMemAlloc_v2", byref(buffer), size)
        self._call("cuMemcpyHtoD_v2", buffer, kernel.buffer, size)
        self._call("cuLaunchKernel", function, *shape, None, arguments, None)
        self._call("cuMemcpyDtoH_v2", result, buffer, size)
        self._call("cuMemFree_v2", buffer)
        self._call("cuModuleUnload", module)
        return result.raw
