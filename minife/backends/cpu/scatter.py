"""SMA: add an element's results to the rows that the task owns, in four ways of finding the entries."""

from typing import Any

import numpy as np

from minife import hex8
from minife.assembly.tasks import LOOK_AHEAD
from minife.jit import inline, unsigned
from minife.jit.llvm import ROW_WINDOW, count_smaller, first_equal, prefetch

SCAN, POPCOUNT, BISECT = range(3)
SEARCHES = {"plan": (True, None, None), "scan": (None, True, None), "popcount": (None, None, True)}
_ENTRY = np.array(hex8.ENTRY, np.uint8)


@inline
def start_rows(first: int, last: int, new_rows: Any, points: Any, indptr: Any, values: Any, rhs: Any) -> None:
    """Zero rows just before their first use, so that each crosses the memory bus once, and fetch ahead."""
    for k in range(unsigned(first), unsigned(last)):
        far = new_rows[k + unsigned(LOOK_AHEAD - 1)]
        prefetch(indptr, far)
        prefetch(rhs, far)
        prefetch(points, 3 * far)
        prefetch(points, 3 * far + 2)
        near = indptr[unsigned(new_rows[k + unsigned(LOOK_AHEAD // 2)])]
        for line in (0, 8, 16, 24, 26):
            prefetch(values, near + line)
        row = unsigned(new_rows[k])
        rhs[row] = 0
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + unsigned(1)])):
            values[entry] = 0


@inline
def place_by_bisection(indices: Any, start: int, stop: int, column: int) -> int:
    low, size = unsigned(start), unsigned(stop) - unsigned(start)
    while size > 1:
        half = size >> unsigned(1)
        low += half if indices[low + half] <= column else unsigned(0)
        size -= half
    return low


@inline
def _place(search: int, indices: Any, start: int, stop: int, column: int) -> int:
    if search == BISECT:
        return place_by_bisection(indices, start, stop, column)
    window = unsigned(start)
    while True:
        if search == SCAN:
            place = first_equal(indices, window, stop, column)
        else:
            place = count_smaller(indices, window, stop, column)
        if place < ROW_WINDOW:
            return window + unsigned(place)
        window += unsigned(ROW_WINDOW)


@inline
def add_by_search(
    search: int, cell: int, owned: int, results: Any, at: int, lanes: int, mesh: Any, system: Any
) -> None:
    cells, indptr, indices = mesh[:3]
    values, rhs = system
    for i in range(8):
        if owned >> i & 1:
            row = unsigned(cells[cell, i])
            start, stop = indptr[row], indptr[row + unsigned(1)]
            rhs[row] += results[unsigned(at + (hex8.FIRST_LOAD + i) * lanes)]
            for j in range(8):
                entry = _place(search, indices, start, stop, cells[cell, j])
                values[entry] += results[unsigned(at + _ENTRY[i, j] * lanes)]


@inline
def _add_planned_row(
    i: int, cell: int, owned: int, table: int, results: Any, lanes: int, mesh: Any, system: Any
) -> None:
    cells, indptr, _, _, tables = mesh
    values, rhs = system
    if owned >> i & 1:
        row = unsigned(cells[cell, i])
        start = unsigned(indptr[row])
        rhs[row] += results[unsigned((hex8.FIRST_LOAD + i) * lanes)]
        for j in range(8):
            values[start + unsigned(tables[table, 8 * i + j])] += results[unsigned(_ENTRY[i, j] * lanes)]


@inline
def add_by_plan(cell: int, owned: int, results: Any, lanes: int, mesh: Any, system: Any) -> None:
    """Written out, so that every position in `results` is a constant."""
    table = mesh[3][cell]
    _add_planned_row(0, cell, owned, table, results, lanes, mesh, system)
    _add_planned_row(1, cell, owned, table, results, lanes, mesh, system)
    _add_planned_row(2, cell, owned, table, results, lanes, mesh, system)
    _add_planned_row(3, cell, owned, table, results, lanes, mesh, system)
    _add_planned_row(4, cell, owned, table, results, lanes, mesh, system)
    _add_planned_row(5, cell, owned, table, results, lanes, mesh, system)
    _add_planned_row(6, cell, owned, table, results, lanes, mesh, system)
    _add_planned_row(7, cell, owned, table, results, lanes, mesh, system)
