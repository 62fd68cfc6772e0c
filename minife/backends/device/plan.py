"""Planning on the device: the cells' order, the CSR pattern, and the patches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minife.assembly.csr import index_type, offset_type
from minife.assembly.lattice import estimate_lattice
from minife.backends.device.runtime import DeviceArray, Runtime
from minife.backends.device.sources import Program
from minife.errors import InputError
from minife.timing import phase

PATCH = 64  # cells; 4×4×4 where the mesh is regular
_MAX_SLOTS = 1 << 24  # a corner's place keeps 24 bits for its slot


class DevicePlan:
    def __init__(
        self, runtime: Runtime, points: NDArray[Any], on_device: DeviceArray, cells: NDArray[np.int32]
    ):
        self._runtime, self._real = runtime, points.dtype
        self.cell_count, self.nodes = len(cells), len(points)
        self.patch_count = -(-len(cells) // PATCH)
        self.index: Any = np.int32
        self.offset_words = 2
        self._program = self._build()
        valences = self._order_cells(points, on_device, cells)

        starts, incident = runtime.prefix_sums(valences), runtime.empty(cells.size, np.int32)
        self._program["list_incident"](self.cell_count, self.cells, starts, valences, incident)
        topology = (self.cells, starts, incident)
        lengths, longest = runtime.empty(self.nodes, np.int32), runtime.zeros(1, np.int32)
        self._program["measure_rows"](self.nodes, *topology, lengths, longest)
        row_starts = runtime.prefix_sums(lengths)
        self.nnz = runtime.last(row_starts)
        widths = (index_type(self.nnz), 2 * offset_type(runtime.last(longest)).itemsize)
        if widths != (self.index, self.offset_words):
            self.index, self.offset_words = widths
            self._program = self._build()
        self.indptr, self.indices = (
            runtime.empty(self.nodes + 1, self.index),
            runtime.empty(self.nnz, self.index),
        )
        self._program["write_rows"](self.nodes, *topology, row_starts, self.indptr, self.indices)
        self._place_corners(topology, lengths)

    def _build(self) -> Program:
        return Program(
            self._runtime, "plan", self._real, self.index, 128, PATCH=PATCH, OFFSET_WORDS=self.offset_words
        )

    def _order_cells(
        self, points: NDArray[Any], on_device: DeviceArray, cells: NDArray[np.int32]
    ) -> DeviceArray:
        """Sets `cells` and `numbers` in Morton order, and gives the number of cells at each node."""
        runtime, lattice = self._runtime, estimate_lattice(points, cells)
        unordered, keys = runtime.upload(cells), runtime.empty(len(cells), np.uint64)
        frame = np.concatenate([lattice.origin, lattice.key_scale]).astype(self._real)
        self._program["morton_keys"](len(cells), unordered, on_device, *frame, keys)
        self.cells, self.numbers = runtime.empty(cells.size, np.int32), runtime.empty(len(cells), np.int32)
        valences, order = runtime.zeros(self.nodes, np.int32), runtime.stable_order(keys)
        self._program["reorder"](len(cells), unordered, order, self.cells, self.numbers, valences)
        return valences

    def _place_corners(self, topology: tuple[DeviceArray, ...], lengths: DeviceArray) -> None:
        runtime, corners = self._runtime, self.patch_count * PATCH * 8
        led = runtime.empty(self.cell_count, np.int32)
        self._program["count_led_rows"](self.cell_count, *topology, led)
        led_starts = runtime.prefix_sums(led)
        rows = runtime.last(led_starts)
        nodes, widths, self.row_nodes, row_slots = (runtime.empty(rows, np.int32) for _ in range(4))
        self._program["list_led_rows"](self.cell_count, *topology, led_starts, lengths, nodes, widths)
        patches = runtime.zeros(4 * self.patch_count, np.int32)
        places, offsets = (
            runtime.empty(corners, np.uint32),
            runtime.empty(corners * self.offset_words, np.uint32),
        )
        self.tables = (patches, self.row_nodes, row_slots, places, offsets, self.indptr)
        pattern = (led_starts, nodes, widths, self.indptr, self.indices)
        self._program["place_corners"](
            corners, np.int64(self.cell_count), *topology, *pattern, *self.tables[:5]
        )
        _, self._patch_rows, self.patch_slots, _ = runtime.download(patches).reshape(-1, 4).T
        if self.patch_slots.max() >= _MAX_SLOTS or rows >= 2**32:
            raise InputError("the mesh's rows are too long or too many for one device; use the simd backend")

    def first_invalid(self, points: DeviceArray, flatness: Any) -> int | None:
        worst = self._runtime.zeros(1, np.int32)
        self._program["find_invalid"](self.cell_count, self.cells, self.numbers, points, flatness, worst)
        from_end = self._runtime.last(worst)
        return self.cell_count - from_end if from_end else None

    def colours(self) -> NDArray[np.int32]:
        with phase("compile"):  # imports numba, which a device needs for nothing else
            from minife.assembly.colouring import colour_patches

        starts = np.concatenate([[0], np.cumsum(self._patch_rows, dtype=np.int64)])
        return colour_patches(starts, self._runtime.download(self.row_nodes), self.nodes)
