"""The CSR pattern of any connectivity, and where each element's entries lie in it.

Meshers number long runs of cells so that each is the one before with every node number raised by
one. Inside such a run a row is the row before shifted by one, and a cell has the offsets of the cell
before, so only the rest is searched for.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minife.assembly.csr import index_type, offset_type
from minife.jit import Kernel, ThreadKernel, inline, share, unsigned
from minife.jit.llvm import ROW_WINDOW, count_smaller, gap_to_next, prefetch


@dataclass(frozen=True)
class Pattern:
    indptr: NDArray[Any]
    indices: NDArray[Any]  # sorted in each row; readable for ROW_WINDOW entries past the end
    longest_row: int
    shifted_cells: NDArray[np.bool_]
    fresh_rows: NDArray[np.bool_]  # rows that are not the row before shifted


def build_pattern(cells: NDArray[np.int32], nodes: int, threads: int) -> Pattern:
    shifted = np.zeros(len(cells) + 1, bool)
    _find_shifted(threads, cells, shifted)
    fresh = np.zeros(nodes + 1, bool)
    starts = np.zeros(nodes + 2, np.int64)
    incident = np.empty(_count_incident(cells, shifted, fresh, starts), np.int32)
    _list_incident(cells, fresh, starts, incident)

    found = np.empty(8 * len(incident), np.int32)  # room for the worst case; most pages stay untouched
    lengths = np.empty(nodes, np.int32)
    _merge_fresh_rows(threads, cells, fresh, starts, incident, found, lengths)
    indptr = np.empty(nodes + 1, np.int64)
    longest_row = _sum_lengths(fresh, lengths, indptr)
    nnz = int(indptr[-1])
    indptr = indptr.astype(index_type(nnz), copy=False)
    indices = np.zeros(nnz + ROW_WINDOW, indptr.dtype)[:nnz]
    _write_rows(threads, fresh, starts, found, indptr, indices)
    indptr.flags.writeable = indices.flags.writeable = False  # every system of an assembler shares them
    return Pattern(indptr, indices, longest_row, shifted, fresh)


def build_offsets(
    cells: NDArray[np.int32], pattern: Pattern, threads: int
) -> tuple[NDArray[np.uint32], NDArray[Any]]:
    """Each cell's table number, and the tables: the offsets of its 8×8 entries within their rows."""
    changes = np.empty(len(cells), bool)
    _find_changes(threads, cells, pattern.shifted_cells, pattern.fresh_rows, changes)
    table_of = np.cumsum(changes, dtype=np.uint32)
    table_of -= 1
    tables = np.empty((int(table_of[-1]) + 1, 64), offset_type(pattern.longest_row))
    _fill_tables(threads, cells, pattern.indptr, pattern.indices, changes, table_of, tables)
    return table_of, tables


@inline
def place_by_counting(indices: Any, start: int, stop: int, column: int) -> int:
    """A column's offset in its sorted row is the number of smaller columns."""
    place = count_smaller(indices, start, stop, column)
    window = np.int64(start) + ROW_WINDOW
    while window < np.int64(stop):
        place += count_smaller(indices, window, stop, column)
        window += ROW_WINDOW
    return place


@ThreadKernel
def _find_shifted(thread: int, threads: int, cells: Any, shifted: Any) -> None:
    for before in range(*share(len(cells) - 1, thread, threads)):
        cell, differences = before + unsigned(1), 0
        for corner in range(8):
            differences |= cells[cell, corner] - cells[before, corner] - 1
        shifted[cell] = differences == 0


@Kernel
def _count_incident(cells: Any, shifted: Any, fresh: Any, starts: Any) -> int:
    """Mark the fresh rows, and leave `starts[row + 1]` at the start of each one's list of cells."""
    fresh[0] = True
    for cell in range(len(cells)):
        if not shifted[cell]:
            for corner in range(8):
                fresh[unsigned(cells[cell, corner])] = True
        if not shifted[cell + 1]:
            for corner in range(8):
                fresh[unsigned(cells[cell, corner] + 1)] = True
    for cell in range(len(cells)):
        for corner in range(8):
            row = unsigned(cells[cell, corner])
            if fresh[row]:
                starts[row + unsigned(2)] += 1
    for row in range(2, len(starts)):
        starts[row] += starts[row - 1]
    return starts[-1]


@Kernel
def _list_incident(cells: Any, fresh: Any, starts: Any, incident: Any) -> None:
    for cell in range(len(cells)):
        for corner in range(8):
            row = unsigned(cells[cell, corner])
            if fresh[row]:
                incident[unsigned(starts[row + unsigned(1)])] = cell
                starts[row + unsigned(1)] += 1


@ThreadKernel
def _merge_fresh_rows(
    thread: int, threads: int, cells: Any, fresh: Any, starts: Any, incident: Any, found: Any, lengths: Any
) -> None:
    first, last = share(len(lengths), thread, threads)
    end = 8 * starts[first]
    for row in range(first, last):
        if not fresh[row]:
            continue
        start, stop, begin = starts[row], starts[row + unsigned(1)], end
        for ahead in range(stop, min(stop + 8, len(incident))):
            prefetch(cells, 8 * incident[ahead])
        floor = 0
        while True:
            gap = gap_to_next(cells, incident, start, stop, floor)
            if gap >= 2**31:
                break
            found[unsigned(end)] = floor + gap
            floor += gap + 1
            end += 1
        lengths[row] = end - begin


@Kernel
def _sum_lengths(fresh: Any, lengths: Any, indptr: Any) -> int:
    indptr[0] = length = longest = 0
    for row in range(len(lengths)):
        if fresh[row]:
            length = lengths[row]
            longest = max(longest, length)
        indptr[row + 1] = indptr[row] + length
    return longest


@ThreadKernel
def _write_rows(
    thread: int, threads: int, fresh: Any, starts: Any, found: Any, indptr: Any, indices: Any
) -> None:
    """Each thread expands the fresh rows that it merged, and the shifted rows that follow them."""
    nodes = len(indptr) - 1
    first, last = share(nodes, thread, threads)
    source = unsigned(8 * starts[first])
    for model in range(np.int64(first), np.int64(last)):
        if not fresh[model]:
            continue
        length, row = unsigned(indptr[model + 1] - indptr[model]), model
        while row == model or (row < nodes and not fresh[row]):
            target = unsigned(indptr[row])
            for k in range(length):
                indices[target + k] = found[source + k] + (row - model)
            row += 1
        source += length


@ThreadKernel
def _find_changes(thread: int, threads: int, cells: Any, shifted: Any, fresh: Any, changes: Any) -> None:
    for cell in range(*share(len(cells), thread, threads)):
        changed = not shifted[cell]
        if not changed:
            for corner in range(8):
                changed |= fresh[unsigned(cells[cell, corner])]
        changes[cell] = changed


@ThreadKernel
def _fill_tables(
    thread: int, threads: int, cells: Any, indptr: Any, indices: Any, changes: Any, table_of: Any, tables: Any
) -> None:
    for cell in range(*share(len(cells), thread, threads)):
        if not changes[cell]:
            continue
        table, ahead = table_of[cell], min(cell + unsigned(4), unsigned(len(cells) - 1))
        for i in range(8):
            prefetch(indices, indptr[unsigned(cells[ahead, i])])
            prefetch(indices, indptr[unsigned(cells[ahead, i])] + 16)
            row = unsigned(cells[cell, i])
            start, stop = indptr[row], indptr[row + unsigned(1)]
            for j in range(8):
                tables[table, 8 * i + j] = place_by_counting(indices, start, stop, cells[cell, j])
