"""Split assembly into tasks that share no matrix row.

Each row has one owner. A task visits every cell that touches a row of its own, so a cell on a border
is computed by each side, and it adds only to its own rows. Every entry is therefore summed in the
order of the cells, however the rows are shared out: results do not depend on the thread count.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minife.jit import Kernel, inline, unsigned

NOBODY = -1
LOOK_AHEAD = 16  # rows; `new_rows` is padded by as many


class Tasks(NamedTuple):
    """Task t makes the visits `starts[t]:starts[t + 1]`, a whole number of vectors."""

    starts: NDArray[np.int64]
    visits: NDArray[np.int32]  # the cell of each visit
    corners: NDArray[np.uint8]  # a bit for each of its corners whose row the task owns; 0 in padding
    new_rows: NDArray[np.int32]  # rows in the order of their first visit, when they are zeroed
    new_before: NDArray[np.int32]  # how many of those come before each visit


def build_tasks(cells: NDArray[np.int32], owners: NDArray[np.int32], count: int, lanes: int) -> Tasks:
    """`owners` gives each row's task, or NOBODY."""
    sizes = np.zeros(count, np.int64)
    _count_visits(cells, owners, sizes)
    starts = np.concatenate([[0], np.cumsum(-(-sizes // lanes) * lanes)])
    visits, corners = np.zeros(starts[-1], np.int32), np.zeros(starts[-1], np.uint8)
    _list_visits(cells, owners, starts[:-1].copy(), visits, corners)
    new_rows, new_before = np.zeros(len(owners) + LOOK_AHEAD, np.int32), np.empty(len(visits) + 1, np.int32)
    _list_new_rows(cells, visits, corners, np.ones(len(owners), np.uint8), new_rows, new_before)
    return Tasks(starts, visits, corners, new_rows, new_before)


@inline
def _next_owner(cells: Any, owners: Any, cell: int, done: int) -> tuple[int, int]:
    """The owner of the first corner that is not `done`, and all its corners."""
    first = 0
    while done >> first & 1:
        first += 1
    owner, corners = owners[unsigned(cells[cell, first])], 0
    for corner in range(8):
        corners |= (owners[unsigned(cells[cell, corner])] == owner) << corner
    return owner, corners


@Kernel
def _count_visits(cells: Any, owners: Any, sizes: Any) -> None:
    for cell in range(len(cells)):
        done = 0
        while done != 255:
            owner, corners = _next_owner(cells, owners, cell, done)
            done |= corners
            if owner != NOBODY:
                sizes[owner] += 1


@Kernel
def _list_visits(cells: Any, owners: Any, ends: Any, visits: Any, owned_corners: Any) -> None:
    for cell in range(len(cells)):
        done = 0
        while done != 255:
            owner, corners = _next_owner(cells, owners, cell, done)
            done |= corners
            if owner != NOBODY:
                visits[ends[owner]], owned_corners[ends[owner]] = cell, corners
                ends[owner] += 1


@Kernel
def _list_new_rows(
    cells: Any, visits: Any, corners: Any, unseen: Any, new_rows: Any, new_before: Any
) -> None:
    count = 0
    for visit in range(len(visits)):
        new_before[visit] = count
        cell, owned = unsigned(visits[visit]), corners[visit]
        for corner in range(8):
            row = unsigned(cells[cell, corner])
            if unseen[row] & owned >> corner:
                unseen[row] = 0
                new_rows[count] = row
                count += 1
    new_before[len(visits)] = count
