"""CG's vectors on a device. Only the groups' partial sums, and a halo, ever reach the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minife.assembly.bands import SAMPLED_ENTRIES, choose_bands, sample_rows
from minife.backends.device.runtime import DeviceArray, Runtime
from minife.backends.device.sources import Program

_SLICE = 32


class DeviceVectors:
    def __init__(
        self,
        runtime: Runtime,
        program: Program,
        csr: tuple[DeviceArray, ...],
        rhs: DeviceArray,
        rows: int,
        preconditioner: str | None,
    ) -> None:
        self._runtime, self._program, self._csr, self._rows = runtime, program, csr, rows
        self._real, self._jacobi = rhs.dtype.type, preconditioner == "jacobi"
        self._convert()
        self._p = runtime.zeros(rows + 2 * int(self._margin), self._real)
        self._x, self._ap, self._r = (runtime.zeros(rows, self._real) for _ in range(3))
        program["add_vector"](rows, self._r, rhs)
        self._z = self._r if preconditioner is None else runtime.zeros(rows, self._real)
        self._groups = -(-rows // program.group)
        # Where it can, a GPU writes its sums straight to the host, which saves a copy per dot product.
        self._direct = runtime.info.zero_copy and runtime.dialect == "cuda"
        size = 2 * self._groups
        if self._direct:
            self._sums, self._host_sums = runtime.mapped(size, self._real)
        else:
            self._sums, self._host_sums = runtime.empty(size, self._real), runtime.pinned(size, self._real)

    def _convert(self) -> None:
        runtime, program, rows = self._runtime, self._program, self._rows
        sampled = sample_rows(rows)
        seen = runtime.empty(len(sampled) * SAMPLED_ENTRIES, np.int32)
        program["sample_distances"](seen.size, *self._csr, runtime.upload(sampled), np.int32(rows), seen)
        distances, band_at = choose_bands(runtime.download(seen))
        self._margin = margin = np.int32(distances[-1])
        stride = np.int64(-(-(int(margin) + rows) // _SLICE) * _SLICE)
        self._bands = runtime.zeros(len(distances) * int(stride), self._real)
        sizes, lookup = runtime.zeros(-(-rows // _SLICE), np.int32), runtime.upload(band_at)
        program["fill_bands"](rows, *self._csr, lookup, margin, stride, self._bands, sizes)
        starts = runtime.prefix_sums(sizes)
        left = runtime.last(starts)
        rest = (starts, runtime.zeros(max(left, 1), np.int32), runtime.zeros(max(left, 1), self._real))
        if left:
            program["fill_rest"](rows, *self._csr, lookup, margin, *rest)
        self._matrix = (
            np.int32(len(distances)),
            runtime.upload(distances),
            margin,
            stride,
            self._bands,
            *rest,
        )

    def _partial_sums(self, count: int) -> NDArray[Any]:
        sums = self._host_sums[:count]
        if not self._direct:
            self._runtime.enqueue_download(self._sums, sums)
        self._runtime.synchronize()
        return sums

    def update_residual(self, alpha: float) -> tuple[float, float]:
        args = (self._rows, self._real(alpha), self._ap, self._r)
        if not self._jacobi:
            self._program["update_residual"](*args, self._sums)
            squared = float(self._partial_sums(self._groups).sum(dtype=np.float64))
            return squared, squared
        self._program["update_scaled_residual"](*args, self._margin, self._bands, self._z, self._sums)
        squared, weighted = (
            self._partial_sums(2 * self._groups).reshape(2, -1).sum(axis=1, dtype=np.float64).tolist()
        )
        return squared, weighted

    def update_direction(self, alpha: float, beta: float) -> None:
        scalars = (self._real(alpha), self._real(beta))
        self._program["update_direction"](self._rows, *scalars, self._z, self._margin, self._p, self._x)

    def multiply(self) -> float:
        self._program["multiply"](self._rows, *self._matrix, self._p, self._ap, self._sums)
        return float(self._partial_sums(self._groups).sum(dtype=np.float64))

    def solution(self) -> NDArray[Any]:
        return self._runtime.download(self._x)

    def residual(self) -> NDArray[Any]:
        return self._runtime.download(self._r)

    def set_preconditioned(self, z: NDArray[Any]) -> None:
        self._runtime.upload(np.asarray(z, self._real), self._z)

    def connect(self, border: NDArray[np.int32], ghosts: int) -> None:
        runtime = self._runtime
        self._border = runtime.upload(border)
        self._outgoing, self._ghosts = (
            runtime.empty(len(border), self._real),
            runtime.empty(ghosts, self._real),
        )
        self._host_outgoing = runtime.pinned(len(border), self._real)

    def border_direction(self) -> NDArray[Any]:
        self._program["gather_border"](self._border.size, self._border, self._margin, self._p, self._outgoing)
        self._runtime.enqueue_download(self._outgoing, self._host_outgoing)
        self._runtime.synchronize()
        return self._host_outgoing

    def add_ghost_columns(self, ghost_direction: NDArray[Any]) -> float:
        self._runtime.enqueue_upload(ghost_direction, self._ghosts)
        count, ghosts = self._border.size, (self._border, np.int32(self._rows), self._ghosts)
        self._program["add_ghost_columns"](
            count, *self._csr, *ghosts, self._margin, self._p, self._ap, self._sums
        )
        return float(self._partial_sums(-(-count // self._program.group)).sum(dtype=np.float64))
