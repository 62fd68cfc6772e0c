"""`serial`, `threaded` and `simd`."""

import platform
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minife.assembly.lattice import estimate_lattice
from minife.assembly.ordering import local_order
from minife.assembly.partition import bisect_points
from minife.assembly.pattern import build_offsets, build_pattern
from minife.assembly.tasks import NOBODY, build_tasks
from minife.backends.cpu import kernels
from minife.backends.cpu.scatter import SEARCHES
from minife.backends.cpu.storage import HostStorage
from minife.backends.options import Options
from minife.backends.protocol import Binding, Coefficient
from minife.jit import aligned_empty
from minife.jit.llvm import vector_lanes
from minife.mesh import Mesh
from minife.timing import clock

_DYNAMIC_TASKS_PER_THREAD = 4
_WORK_VALUES = 64 * kernels.BATCH  # room for a batch's results, and a gap to the next thread's


@cache
def cpu_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


class CpuBinding(Binding):
    def __init__(self, mesh: Mesh, options: Options, vectorised: bool) -> None:
        super().__init__(mesh, options)
        self.device, self.threads = f"cpu ({cpu_name()})", options.threads
        self._vectorised = vectorised
        self.lanes = vector_lanes(self.real.itemsize)
        self._lattice = estimate_lattice(mesh.points, mesh.cells)
        self._order = local_order(mesh.points, mesh.cells, self._lattice, self.threads)
        self.cells = mesh.cells if self._order is None else mesh.cells.take(self._order, axis=0)
        self.cells.flags.writeable = False
        pattern = build_pattern(self.cells, len(mesh.points), self.threads)
        self.indptr, self.indices, self.nnz = pattern.indptr, pattern.indices, len(pattern.indices)
        offsets: tuple[NDArray[Any], NDArray[Any]] = (np.empty(0, np.uint32), np.empty((0, 64), np.uint8))
        if vectorised and options.search == "plan":
            offsets = build_offsets(self.cells, pattern, self.threads)
        self.plan = (self.cells, self.indptr, self.indices, *offsets)
        self._empty_rows = np.flatnonzero(self.indptr[1:] == self.indptr[:-1])
        self._work = aligned_empty(self.threads * _WORK_VALUES, self.real).reshape(self.threads, -1)
        self.take_rows_from(0)
        self._every_visit = self.tasks.visits
        self.geometry = self.load(mesh.points)

    def take_rows_from(self, first: int) -> None:
        """Share the rows from `first` on among the threads, and leave the others alone."""
        points, count = self.mesh.points, self.threads
        if self.options.schedule == "dynamic":
            count *= _DYNAMIC_TASKS_PER_THREAD
        owners = np.full(len(points), NOBODY, np.int32)
        if first < len(points):
            owners[first:] = bisect_points(points[first:], self._lattice, count, self.threads)
        self.tasks = build_tasks(self.cells, owners, count, self.lanes)

    def new_storage(self, values: NDArray[Any] | None = None, rhs: NDArray[Any] | None = None) -> HostStorage:
        values = np.empty(self.nnz, self.real) if values is None else values
        rhs = np.empty(len(self.indptr) - 1, self.real) if rhs is None else rhs
        return HostStorage(self.indptr, self.indices, values, rhs, self.threads)

    def per_cell(self, coefficient: Coefficient) -> NDArray[Any]:
        """One value, or the cells' values in the plan's order."""
        if isinstance(coefficient, float):
            return np.array([coefficient], self.real)
        return coefficient if self._order is None else coefficient[self._order]

    def clear_empty_rows(self, storage: HostStorage) -> None:
        storage.rhs[self._empty_rows] = 0

    def _place(self, points: NDArray[Any]) -> NDArray[Any]:
        return points.copy()

    def _first_invalid(self, points: NDArray[Any]) -> int | None:
        invalid, flatness = np.zeros(len(self.cells), bool), np.array([self.flatness])
        kernels.mark_invalid(
            self.threads, points, self.cells, self._every_visit, flatness, self._work, invalid
        )
        cells = np.flatnonzero(invalid) if self._order is None else self._order[invalid]
        return int(cells.min()) if len(cells) else None

    def _assemble(
        self, storage: HostStorage, points: Any, conductivity: Coefficient, source: Coefficient
    ) -> None:
        clocks = np.zeros((self.threads, 16), np.int64)  # two cache lines for each thread
        inputs = (points, self.per_cell(conductivity), self.per_cell(source))
        queue = np.zeros(int(self.options.schedule == "dynamic"), np.int64)
        kernel = kernels.assemble_in_lanes if self._vectorised else kernels.assemble_one_by_one
        method = SEARCHES[self.options.search] if self._vectorised else queue
        args = (
            self.plan,
            tuple(self.tasks),
            inputs,
            (storage.values, storage.rhs),
            method,
            self._work,
            clocks,
        )
        start = clock()
        self.clear_empty_rows(storage)
        kernel(self.threads, *args)
        seconds = clock() - start
        # The stages alternate too fast to time each; a sample of steps divides the time between them.
        stc, sma = np.maximum(clocks[:, :2].sum(axis=0), 1).tolist()
        self.stages = {"stc": seconds * stc / (stc + sma), "sma": seconds * sma / (stc + sma)}
