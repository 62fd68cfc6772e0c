"""SMA: add an element's results to the rows that the task owns, in four ways of finding the entries."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minife import hex8
from minife.assembly.pattern import place_by_counting
from minife.assembly.tasks import LOOK_AHEAD
from minife.jit import inline, unsigned
from minife.jit.llvm import (
    I1,
    I64,
    ROW_WINDOW,
    Array,
    compare_window,
    emitted,
    first_equal,
    prefetch,
    vector_lanes,
    widen,
    zero_range,
)

SCAN, POPCOUNT, BISECT = range(3)
SEARCHES = {"plan": (True, None, None), "scan": (None, True, None), "popcount": (None, None, True)}
_ENTRY = np.array(hex8.ENTRY, np.uint8)


@inline
def start_rows(first: int, last: int, new_rows: Any, points: Any, indptr: Any, values: Any, rhs: Any) -> None:
    """Zero rows just before their first use, so that each crosses the memory bus once, and fetch ahead."""
    for k in range(unsigned(first), unsigned(last)):
        far, near = unsigned(new_rows[k + unsigned(LOOK_AHEAD - 1)]), new_rows[k + unsigned(LOOK_AHEAD // 2)]
        row, ahead = unsigned(new_rows[k]), unsigned(indptr[unsigned(near)])
        start, stop = indptr[row], indptr[row + unsigned(1)]
        prefetch(indptr, far)
        prefetch(rhs, far)
        prefetch(points, unsigned(3) * far)
        prefetch(points, unsigned(3) * far + unsigned(2))
        prefetch(values, ahead)
        prefetch(values, ahead + unsigned(8))
        prefetch(values, ahead + unsigned(16))
        prefetch(values, ahead + unsigned(24))
        prefetch(values, ahead + unsigned(26))
        rhs[row] = 0
        zero_range(values, start, stop)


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
    if search == POPCOUNT:
        return window + unsigned(place_by_counting(indices, start, stop, column))
    while first_equal(indices, window, stop, column) >= ROW_WINDOW:
        window += unsigned(ROW_WINDOW)
    return window + unsigned(first_equal(indices, window, stop, column))


@inline
def add_by_search(
    search: int, cell: int, rows: int, results: Any, at: int, lanes: int, plan: Any, system: Any
) -> None:
    """One entry at a time, for the corners in the mask `rows`, which may be of any length."""
    cells, indptr, indices = plan[:3]
    values, rhs = system
    for i in range(8):
        if rows >> i & 1:
            row = unsigned(cells[cell, i])
            start, stop = indptr[row], indptr[row + unsigned(1)]
            rhs[row] += results[unsigned(at + (hex8.FIRST_LOAD + i) * lanes)]
            for j in range(8):
                entry = _place(search, indices, start, stop, cells[cell, j])
                values[entry] += results[unsigned(at + _ENTRY[i, j] * lanes)]


def _add_rows(
    builder: Any,
    nodes: list[Any],
    starts: list[Any],
    wanted: Callable[[int], Any],
    offsets: Callable[[int], list[Any]],
    results: Array,
    at: Any,
    values: Array,
    rhs: Array,
) -> None:
    """All of a row's loads come before its stores, which the compiler cannot know to be safe."""
    lanes = vector_lanes(results.itemsize)
    for i in range(8):
        with builder.if_then(wanted(i), likely=True):
            row = values.shifted(starts[i])
            targets = [(row, offset, hex8.ENTRY[i][j]) for j, offset in enumerate(offsets(i))]
            targets.append((rhs, nodes[i], hex8.FIRST_LOAD + i))
            sums = [
                builder.fadd(array.load(place), results.load(at, n * lanes)) for array, place, n in targets
            ]
            for (array, place, _), total in zip(targets, sums, strict=True):
                array.store(total, place)


def _nodes(builder: Any, cells: Array, cell: Any) -> list[Any]:
    return [widen(builder, cells.load(builder.mul(cell, I64(8)), corner)) for corner in range(8)]


def _bit(builder: Any, mask: Any, place: int) -> Any:
    return builder.trunc(builder.lshr(mask, I64(place)), I1)


@emitted
def add_by_plan(
    builder: Any,
    cell: Any,
    owned: Any,
    results: Array,
    at: Any,
    cells: Array,
    indptr: Array,
    table_of: Array,
    tables: Array,
    values: Array,
    rhs: Array,
) -> None:
    nodes = _nodes(builder, cells, cell)
    starts = [widen(builder, indptr.load(node)) for node in nodes]
    table = builder.mul(widen(builder, table_of.load(cell)), I64(64))

    def offsets(i: int) -> list[Any]:
        return [widen(builder, tables.load(table, 8 * i + j)) for j in range(8)]

    _add_rows(builder, nodes, starts, lambda i: _bit(builder, owned, i), offsets, results, at, values, rhs)


def _searching(relation: str) -> Any:
    def emit(
        builder: Any,
        cell: Any,
        owned: Any,
        results: Array,
        at: Any,
        cells: Array,
        indptr: Array,
        indices: Array,
        values: Array,
        rhs: Array,
    ) -> Any:
        """Adds the rows that fit one window of vector registers, and gives the mask of the others."""
        nodes = _nodes(builder, cells, cell)
        starts, stops = ([widen(builder, indptr.load(node, side)) for node in nodes] for side in (0, 1))
        long_rows = I64(0)
        for i, (start, stop) in enumerate(zip(starts, stops, strict=True)):
            is_long = builder.icmp_unsigned(">", builder.sub(stop, start), I64(ROW_WINDOW))
            long_rows = builder.or_(long_rows, builder.shl(widen(builder, is_long), I64(i)))
        short_rows = builder.and_(owned, builder.not_(long_rows))

        def offsets(i: int) -> list[Any]:
            columns = _nodes(builder, cells, cell)  # loading them again is cheaper than keeping them
            hits = [
                compare_window(builder, relation, indices, starts[i], stops[i], column) for column in columns
            ]
            return [builder.cttz(bits, I1(1)) if relation == "==" else builder.ctpop(bits) for bits in hits]

        _add_rows(
            builder, nodes, starts, lambda i: _bit(builder, short_rows, i), offsets, results, at, values, rhs
        )
        return builder.and_(owned, long_rows)

    return emitted(emit)


add_by_scan, add_by_popcount = _searching("=="), _searching("<")
