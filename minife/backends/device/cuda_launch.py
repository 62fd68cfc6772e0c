"""Launch CUDA kernels, one at a time or many as a graph."""

import ctypes
import struct
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_uint, c_void_p
from typing import TYPE_CHECKING

import numpy as np

from minife.backends.device.cuda_driver import Handle
from minife.backends.device.runtime import KernelArgument

if TYPE_CHECKING:
    from minife.backends.device.cuda import CudaRuntime

_LAUNCH_END, _LAUNCH_BUFFER, _LAUNCH_BUFFER_SIZE = 0, 1, 2  # from cuda.h


class _KernelNode(ctypes.Structure):
    """CUDA_KERNEL_NODE_PARAMS_v1."""

    _fields_ = (("function", c_void_p), ("shape", c_uint * 7), ("arguments", c_void_p), ("extra", c_void_p))


class Graph:
    """The kernels that `work` launches, to be launched again by one call.

    It is built node by node. Capturing a stream would fail if any thread synchronised the device meanwhile.
    """

    def __init__(self, runtime: "CudaRuntime", work: Callable[[], None]) -> None:
        self._runtime, self._work = runtime, work  # `work` keeps alive the arrays that the kernels point to
        self._draft = Handle(runtime.context, "cuGraphCreate", "cuGraphDestroy", 0)
        self._last_node: int | None = None
        runtime.recording = self
        try:
            work()
        finally:
            runtime.recording = None
        self._ready = Handle(
            runtime.context, "cuGraphInstantiateWithFlags", "cuGraphExecDestroy", self._draft.value, 0
        )

    def append(self, node: _KernelNode) -> None:
        """The driver copies the arguments."""
        after = (ctypes.byref(c_void_p(self._last_node)), 1) if self._last_node else (None, 0)
        self._last_node = self._runtime.context.fetch(
            c_void_p, "cuGraphAddKernelNode", self._draft.value, *after, ctypes.byref(node)
        )

    def __call__(self) -> None:
        self._runtime.context.call("cuGraphLaunch", self._ready.value, self._runtime.stream)


class CudaKernel:
    """Its arguments go to the driver as one C struct, whose layout the first call fixes."""

    def __init__(self, runtime: "CudaRuntime", function: int, group_size: int, scratch_bytes: int) -> None:
        self._runtime, self._function = runtime, function
        self._group_size, self._scratch_bytes = group_size, scratch_bytes
        self._layout: struct.Struct | None = None

    def _lay_out(self, args: tuple[KernelArgument, ...]) -> struct.Struct:
        layout = struct.Struct(
            "@q" + "".join(arg.dtype.char if isinstance(arg, np.generic) else "Q" for arg in args)
        )
        self._buffer, self._size = ctypes.create_string_buffer(layout.size), c_size_t(layout.size)
        addresses = (ctypes.addressof(self._buffer), ctypes.addressof(self._size))
        self._extra = (c_void_p * 5)(
            _LAUNCH_BUFFER, addresses[0], _LAUNCH_BUFFER_SIZE, addresses[1], _LAUNCH_END
        )
        return layout

    def __call__(self, count: int, *args: KernelArgument, groups: int | None = None) -> None:
        if not count:
            return
        self._layout = self._layout or self._lay_out(args)
        self._layout.pack_into(self._buffer, 0, count, *args)
        runtime, groups = self._runtime, groups or -(-count // self._group_size)
        shape = (groups, 1, 1, self._group_size, 1, 1, self._scratch_bytes)
        if runtime.recording:
            runtime.recording.append(_KernelNode(self._function, shape, None, ctypes.addressof(self._extra)))
        else:
            runtime.context.call("cuLaunchKernel", self._function, *shape, runtime.stream, None, self._extra)

    def resident_groups(self) -> int:
        query = (
            "cuOccupancyMaxActiveBlocksPerMultiprocessor",
            self._function,
            self._group_size,
            self._scratch_bytes,
        )
        return int(self._runtime.context.fetch(c_int, *query)) * self._runtime.info.compute_units
