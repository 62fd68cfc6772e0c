"""A system on a device."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minife.assembly.csr import scipy_matrix
from minife.backends.device.placement import Placed
from minife.backends.device.runtime import DeviceArray, Runtime
from minife.backends.device.sources import Program
from minife.backends.device.vectors import DeviceVectors


class DeviceStorage:
    def __init__(
        self, runtime: Runtime, indptr: DeviceArray, indices: DeviceArray, real: np.dtype[Any], placement: str
    ) -> None:
        self._runtime, self._real, self._rows = runtime, real, indptr.size - 1
        self.values = Placed(runtime, indices.size, real, placement)
        self.loads = Placed(runtime, self._rows, real, placement)
        self._csr = (indptr, indices, self.values.device)

    @cached_property
    def _program(self) -> Program:
        return Program(self._runtime, "solver", self._real, self._csr[0].dtype, 512)

    @property
    def matrix(self) -> Any:
        return self._runtime.csr(self.values.device, self._csr[1], self._csr[0], self._rows)

    @property
    def rhs(self) -> DeviceArray:
        return self.loads.device

    def to_scipy(self) -> tuple[Any, NDArray[Any]]:
        indptr, indices = (self._runtime.download(array) for array in self._csr[:2])
        return scipy_matrix(self.values.copy(), indices, indptr, self._rows), self.host_rhs()

    def host_rhs(self) -> NDArray[Any]:
        return self.loads.copy()

    def _upload_real(self, values: Any) -> DeviceArray:
        return self._runtime.upload(np.asarray(values, self._real))

    def add(
        self, rows: NDArray[np.int32], columns: NDArray[np.int32], values: NDArray[Any], loads: Any
    ) -> None:
        upload = self._runtime.upload
        self._program["add_entries"](
            len(rows), *self._csr, upload(rows), upload(columns), self._upload_real(values)
        )
        self._program["add_vector"](self._rows, self.rhs, self._upload_real(loads))
        self._runtime.synchronize()

    def impose(self, fixed: NDArray[np.int32], diagonal: NDArray[Any], lifted: NDArray[Any]) -> None:
        if not len(fixed):
            return
        numbers = self._runtime.zeros(self._rows, np.int32)
        self._program["number_fixed"](len(fixed), self._runtime.upload(fixed), numbers)
        values = (self._upload_real(diagonal), self._upload_real(lifted))
        self._program["impose"](self._rows, *self._csr, self.rhs, numbers, *values)
        self._runtime.synchronize()

    def multiply(self, x: NDArray[Any]) -> NDArray[Any]:
        product = self._runtime.empty(self._rows, self._real)
        self._program["multiply_csr"](self._rows, *self._csr, self._upload_real(x), product)
        return self._runtime.download(product)

    def vectors(self, owned: int, preconditioner: str | None) -> DeviceVectors:
        return DeviceVectors(self._runtime, self._program, self._csr, self.rhs, owned, preconditioner)
