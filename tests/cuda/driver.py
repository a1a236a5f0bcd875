"""CUDA as a program uses it beside Loadstone. It works on NVIDIA's driver and on the simulated one."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np

NON_BLOCKING, NOT_READY = 1, 600


class Cuda:
    """It makes a device's primary context the thread's current one."""

    def __init__(self, device=0):
        self.library, self.context, self.kept = ctypes.CDLL("libcuda.so.1"), c_void_p(), []
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(self.context), device)
        self.call("cuCtxSetCurrent", self.context)

    def call(self, name, *arguments):
        result = getattr(self.library, name)(*arguments)
        assert result == 0, f"{name} gave {result}"

    def current_context(self):
        context = c_void_p()
        self.call("cuCtxGetCurrent", byref(context))
        return context.value

    def stream(self):
        """It is not ordered with the default stream, like those of PyTorch."""
        stream = c_void_p()
        self.call("cuStreamCreate", byref(stream), NON_BLOCKING)
        return stream.value

    def is_busy(self, stream):
        return self.library.cuStreamQuery(c_void_p(stream)) == NOT_READY

    def synchronize(self, stream):
        self.call("cuStreamSynchronize", c_void_p(stream))

    def allocate(self, size):
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value

    def free_bytes(self):
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value

    def write(self, address, array, stream=None):
        """It only enqueues the copy."""
        self.kept.append(array)
        self.call(
            "cuMemcpyHtoDAsync_v2",
            c_uint64(address),
            c_void_p(array.ctypes.data),
            c_size_t(array.nbytes),
            c_void_p(stream),
        )

    def start_reading(self, address, like, stream=None):
        """The array is filled once the stream has come that far."""
        array = np.zeros_like(like)
        self.kept.append(array)
        self.call(
            "cuMemcpyDtoHAsync_v2",
            c_void_p(array.ctypes.data),
            c_uint64(address),
            c_size_t(array.nbytes),
            c_void_p(stream),
        )
        return array

    def read(self, address, like, stream=None):
        array = self.start_reading(address, like, stream)
        self.synchronize(stream)
        return array

    def copy_of(self, array, stream=None):
        address = self.allocate(array.nbytes)
        self.write(address, array, stream)
        return address
