"""Which links are strong: those along which the smoother leaves the error smooth, so that it can be coarsened.

The size of an entry alone misleads on finite elements. A cube's corners are linked half as strongly as its edges,
and should count; a thin cell's diagonals can be just as large, and must not. So a link of middling size is strong
only if it is about as short as the row's strongest. In a thin quadratic cell even the largest may run along it.
"""

from typing import NamedTuple

import numpy as np

from minife.assembly.csr import Csr
from minife.codegen.rowwise import RowKernel
from minife.linalg.multigrid.grid import Grid
from minife.support.arrays import Integers, Mask, Reals

LARGE, MIDDLING = 0.6, 0.2  # of the row's most negative entry
FARTHEST = 4.0  # the squared length of a middling link, against the strongest one's
TOO_FAR = 25.0  # that of any strong link, against the shortest one that is at least middling
TIED = 0.25  # how much a row's tie to the boundary counts beside its links
WEAK, ONE_WAY, MUTUAL = range(3)


class Links(NamedTuple):
    kinds: (
        Integers  # [entry]: WEAK; or strong for its row, and MUTUAL if it is not small in its column's either
    )
    ties: Reals  # [row]: its sum, which ties it to the boundary


def strong_links(grid: Grid) -> Links:
    algebra, rows = grid.halo.local, grid.halo.owned
    scales = algebra.empty(rows + grid.halo.ghosts)
    links = Links(algebra.empty(grid.matrix.indices.size, np.uint8), algebra.empty(rows))  # type: ignore[arg-type]
    algebra.run(_judge_rows, rows, grid.matrix, grid.points, grid.is_fixed, scales, links)
    grid.halo.update(scales)
    algebra.run(_judge_columns, rows, rows, grid.matrix, scales, links)
    return links


def _squared_length(points: Reals, one: int, other: int) -> float:
    x = points[3 * one] - points[3 * other]
    y = points[3 * one + 1] - points[3 * other + 1]
    z = points[3 * one + 2] - points[3 * other + 2]
    return x * x + y * y + z * z


@RowKernel
def _judge_rows(row: int, matrix: Csr, points: Reals, is_fixed: Mask, scales: Reals, links: Links) -> None:
    start, stop = matrix.indptr[row], matrix.indptr[row + 1]
    largest, total, strongest = 0.0, 0.0, row
    for entry in range(start, stop):
        column = matrix.indices[entry]
        value = 0.0 if is_fixed[column] else matrix.values[entry]
        total += value
        strongest = column if -value > largest else strongest
        largest = max(largest, -value)
    scale, reach = max(largest, TIED * total), FARTHEST * _squared_length(points, row, strongest)
    scales[row], links.ties[row] = scale, max(total, 0.0)
    shortest, longest = reach, 0.0
    for entry in range(start, stop):
        column, size = matrix.indices[entry], -matrix.values[entry]
        length, counts = _squared_length(points, row, column), size > MIDDLING * scale
        is_strong = (
            counts & ((size > LARGE * scale) | (length <= reach)) & (is_fixed[column] + is_fixed[row] == 0)
        )
        shortest, longest = (
            min(shortest, length if counts else reach),
            max(longest, length if counts else 0.0),
        )
        links.kinds[entry] = ONE_WAY if is_strong else WEAK
    for entry in range(start, stop if longest > TOO_FAR * shortest else start):
        if _squared_length(points, row, matrix.indices[entry]) > TOO_FAR * shortest:
            links.kinds[entry] = WEAK


@RowKernel
def _judge_columns(row: int, owned: int, matrix: Csr, scales: Reals, links: Links) -> None:
    """No link to a ghost is mutual, which keeps each aggregate on one rank."""
    for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
        column = matrix.indices[entry]
        is_mutual = (column < owned) & (-matrix.values[entry] > MIDDLING * scales[column])
        links.kinds[entry] = links.kinds[entry] * (MUTUAL if is_mutual else ONE_WAY)
