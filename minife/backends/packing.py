"""Pack a CSR matrix for multiplying. See `Packed`.

A band needs no column numbers, and by symmetry serves the diagonal opposite too: 4 bytes an entry in
float64, against 12 in CSR. A box is all bands, and an unstructured mesh nearly all remainder.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from minife.assembly.csr import Csr
from minife.backends.algebra import WINDOW, Algebra, Packed, Sparse, Sum, Vector
from minife.backends.vectors import copy_to
from minife.codegen.rowwise import ChunkKernel, RowKernel
from minife.support.arrays import Integers, Mask, Reals
from minife.support.noise import sample

_SAMPLED_ROWS = 1024
_SAMPLED_ENTRIES = 64  # from the end of each sampled row
_LEAST_FILL = 0.35  # of a diagonal that is worth a band
_NO_BAND = -1


class Operator(Protocol):
    rows: int

    def multiply(self, x: Vector, y: Vector) -> Sum:
        """y = A x. A symmetric operator gives x·y."""


class Matrix:
    def __init__(self, algebra: Algebra, packed: Packed, rows: int) -> None:
        self._algebra, self.packed, self.rows = algebra, packed, rows

    def multiply(self, x: Vector, y: Vector) -> Sum:
        return self._algebra.multiply(self.packed, self.rows, x, y)

    def as_type(self, dtype: np.dtype[np.floating]) -> "Matrix":
        if dtype == self.packed.bands.dtype:
            return self
        bands, values = (
            self._algebra.empty(old.size, dtype) for old in (self.packed.bands, self.packed.values)
        )
        self._algebra.run(copy_to, bands.size, self.packed.bands, bands, 0)
        self._algebra.run(copy_to, values.size, self.packed.values, values, 0)
        return Matrix(self._algebra, self.packed._replace(bands=bands, values=values), self.rows)

    @property
    def diagonal(self) -> Vector:
        """Of a symmetric matrix, in the first `rows` entries."""
        return self.packed.bands


class _Selection(NamedTuple):
    """Which entries go where."""

    columns: int  # later ones are left out
    has_fixed: int
    fixed: Mask  # rows and columns that are left out
    farthest: int  # the distance of the last band, or -1
    band_at: Integers  # [distance]: its band, or _NO_BAND, as the entry past `farthest` is


def symmetric_matrix(
    algebra: Algebra, csr: Sparse, rows: int, fixed: Vector | None = None, dtype: DTypeLike | None = None
) -> Matrix:
    """A copy of the leading square, with the `fixed` rows and columns left empty."""
    sampled = sample(rows, _SAMPLED_ROWS).astype(np.int32)
    seen = algebra.empty(len(sampled) * _SAMPLED_ENTRIES, np.int32)
    algebra.run(_sample_distances, seen.size, csr, rows, algebra.upload(sampled), seen)
    found = algebra.download(seen)
    candidates, counts = np.unique(found[found > 0], return_counts=True)
    distances = np.concatenate([[0], candidates[counts >= _LEAST_FILL * len(sampled)]])
    return _pack(algebra, csr, rows, rows, fixed, distances.astype(np.int32), dtype)


def general_matrix(
    algebra: Algebra, csr: Sparse, rows: int, columns: int, dtype: DTypeLike | None = None
) -> Matrix:
    """A copy of the leading rectangle."""
    return _pack(algebra, csr, rows, columns, None, np.empty(0, np.int32), dtype)


def _pack(
    algebra: Algebra,
    csr: Sparse,
    rows: int,
    columns: int,
    fixed: Vector | None,
    distances: Integers,
    dtype: DTypeLike | None,
) -> Matrix:
    farthest = int(distances.max(initial=-1))
    band_at = np.full(farthest + 2, _NO_BAND, np.int16)
    band_at[distances] = np.arange(len(distances))
    mask = algebra.zeros(1, bool) if fixed is None else fixed
    chosen = _Selection(columns, int(fixed is not None), mask, farthest, algebra.upload(band_at))  # type: ignore[arg-type]
    stride = -(-rows // 32) * 32  # every band starts on a cache line
    bands, lengths = algebra.zeros(len(distances) * stride, dtype), algebra.empty(rows, np.int32)
    (left,) = algebra.run(_fill_bands, rows, csr, chosen, stride, bands, lengths)
    rest = _remainder(algebra, csr, rows if float(left) else 0, chosen, lengths, dtype)
    return Matrix(algebra, Packed(algebra.upload(distances), stride, bands, *rest), rows)


def _remainder(
    algebra: Algebra, csr: Sparse, rows: int, chosen: _Selection, lengths: Vector, dtype: DTypeLike | None
) -> tuple[Vector, Vector, Vector, Vector]:
    """The last four fields of `Packed`."""
    if not rows:
        return tuple(algebra.empty(0, kind) for kind in (np.uint8, np.int64, np.int32, dtype))  # type: ignore[return-value]
    height, windows = algebra.slice_rows, -(-rows // WINDOW)
    order, sizes = (
        algebra.zeros(windows * WINDOW, np.uint8),
        algebra.zeros(windows * WINDOW // height, np.int32),
    )
    algebra.run(
        _sort_window, windows, rows, height, lengths, algebra.zeros(order.size, np.int16), order, sizes
    )
    starts, entries = algebra.prefix_sums(sizes)
    columns, values = algebra.empty(entries, np.int32), algebra.empty(entries, dtype)
    algebra.run(_fill_slices, order.size, rows, csr, chosen, height, lengths, order, starts, columns, values)
    return order, starts, columns, values


@RowKernel
def _sample_distances(n: int, matrix: Csr, rows: int, sampled: Integers, distances: Integers) -> None:
    row = sampled[n // _SAMPLED_ENTRIES]
    entry = matrix.indptr[row + 1] - 1 - n % _SAMPLED_ENTRIES
    inside = entry >= matrix.indptr[row] and matrix.indices[entry] < rows
    distances[n] = matrix.indices[entry] - row if inside else 0


def _is_kept(chosen: _Selection, column: int) -> bool:
    return column < chosen.columns and not (chosen.has_fixed != 0 and chosen.fixed[column])


def _band_of(chosen: _Selection, row: int, column: int) -> int:
    return chosen.band_at[min(abs(column - row), chosen.farthest + 1)]


@RowKernel
def _fill_bands(
    row: int, matrix: Csr, chosen: _Selection, stride: int, bands: Reals, left: Integers
) -> float:
    """Gives how many entries are left for the remainder."""
    count = 0
    if not (chosen.has_fixed != 0 and chosen.fixed[row]):
        for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
            column = matrix.indices[entry]
            if _is_kept(chosen, column):
                band = _band_of(chosen, row, column)
                if band == _NO_BAND:
                    count += matrix.values[entry] != 0
                elif column >= row:
                    bands[band * stride + row] = matrix.values[entry]
    left[row] = count
    return count


def _bucket(window: int, length: int) -> int:
    """Longer rows than there are buckets share the last."""
    return window * WINDOW + min(length, WINDOW - 1)


@ChunkKernel
def _sort_window(
    window: int,
    rows: int,
    height: int,
    lengths: Integers,
    buckets: Integers,
    order: Integers,
    sizes: Integers,
) -> None:
    """A counting sort, the longest first. `sizes` gets each slice's entries, with its padding."""
    first, last, longest = window * WINDOW, min(rows, (window + 1) * WINDOW), 0
    for row in range(first, last):
        buckets[_bucket(window, lengths[row])] += 1
        longest = max(longest, lengths[row])
    bucket, taken = _bucket(window, longest), 0
    while bucket >= first:
        buckets[bucket], taken, bucket = taken, taken + buckets[bucket], bucket - 1
    for row in range(first, last):
        bucket = _bucket(window, lengths[row])
        order[first + buckets[bucket]] = row - first
        buckets[bucket] += 1
    for start in range(first, last, height):
        longest = 0
        for place in range(start, min(start + height, last)):
            longest = max(longest, lengths[first + order[place]])
        sizes[start // height] = longest * height


@RowKernel
def _fill_slices(
    place: int,
    rows: int,
    matrix: Csr,
    chosen: _Selection,
    height: int,
    lengths: Integers,
    order: Integers,
    starts: Integers,
    columns: Integers,
    values: Reals,
) -> None:
    """The places past the last row are all padding."""
    row, target = place // WINDOW * WINDOW + order[place], starts[place // height] + place % height
    if place < rows and lengths[row] != 0:
        for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
            column = matrix.indices[entry]
            if (
                matrix.values[entry] != 0
                and _is_kept(chosen, column)
                and _band_of(chosen, row, column) == _NO_BAND
            ):
                columns[target], values[target] = column, matrix.values[entry]
                target += height
    while target < starts[place // height + 1]:
        columns[target], values[target], target = 0, 0, target + height
