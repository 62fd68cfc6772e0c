"""What the CPU kernels need to know about a mesh's topology."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minife.assembly.lattice import estimate_lattice
from minife.assembly.offsets import build_offsets
from minife.assembly.ordering import local_numbering, local_order
from minife.assembly.partition import bisect_points
from minife.assembly.pattern import build_pattern
from minife.assembly.tasks import NOBODY, Tasks, build_tasks
from minife.mesh import Mesh

_MOST_THREADS = 64  # planning keeps counters for each thread, and gains nothing from more


class HostPlan:
    """A mesh with poor locality gets a private order of cells and numbering of nodes; the matrix keeps the user's.

    `cell_order` and `node_order` give the user's index for each private one, or are None.
    """

    def __init__(self, mesh: Mesh, threads: int, with_offsets: bool) -> None:
        threads = min(threads, _MOST_THREADS)
        self._mesh, self._threads = mesh, threads
        self._lattice = estimate_lattice(mesh.points, mesh.cells)
        self.cell_order = local_order(mesh.points, mesh.cells, self._lattice, threads)
        columns = mesh.cells if self.cell_order is None else mesh.cells.take(self.cell_order, axis=0)
        columns.flags.writeable = False
        pattern = build_pattern(columns, len(mesh.points), threads)
        self.indptr, self.indices = pattern.indptr, pattern.indices
        offsets: tuple[NDArray[Any], NDArray[Any]] = (np.empty(0, np.uint32), np.empty((0, 64), np.uint8))
        if with_offsets:
            offsets = build_offsets(columns, pattern, threads)
        self.cells, self.node_order = local_numbering(columns, len(mesh.points))
        starts, stops = self.of_nodes(self.indptr[:-1]), self.of_nodes(self.indptr[1:])
        starts.flags.writeable = stops.flags.writeable = False
        self.arrays = (self.cells, starts, stops, columns, self.indices, *offsets)
        self.empty_rows = np.flatnonzero(self.indptr[1:] == self.indptr[:-1])

    def of_nodes(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.node_order is None else values.take(self.node_order, axis=0)

    def of_cells(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.cell_order is None else values.take(self.cell_order)

    def tasks(self, count: int, lanes: int, first_row: int) -> Tasks:
        """`count` tasks that share out the rows from `first_row` on, and leave the others alone."""
        points = self._mesh.points
        owners = np.full(len(points), NOBODY, np.int32)
        if first_row < len(points):
            owners[first_row:] = bisect_points(points[first_row:], self._lattice, count, self._threads)
        owners[self.empty_rows] = NOBODY
        return build_tasks(self.cells, self.of_nodes(owners), count, lanes, self._threads)
