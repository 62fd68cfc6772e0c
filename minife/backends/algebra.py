"""The linear algebra that each backend supplies, and that the solvers are written against.

Vectors and matrices stay where their backend keeps them. Arguments named `host` are NumPy arrays.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import DTypeLike, NDArray

from minife.codegen.rowwise import RowKernel
from minife.support.arrays import RealType, Vector

HostArray = NDArray[np.generic]
LANES = 8  # rows that a CPU multiplies side by side
WARP = 32  # a GPU's threads that read memory together
WINDOW = 256  # rows that are sorted among themselves, so that a byte tells which is which


class Sparse(NamedTuple):
    """A `Csr` matrix of any shape, wherever it is. Row kernels annotate it as `Csr`."""

    indptr: Vector
    indices: Vector
    values: Vector


class Slices(NamedTuple):
    """Slices of `Algebra.slice_rows` rows, each stored column by column and padded to its longest row.

    To spare padding, the rows of each `WINDOW` are first sorted by length. This is known as SELL-C-σ. With no
    entries, all the arrays are empty.
    """

    order: Vector  # [place in the slices]: its row, counted from its window's first
    origins: Vector  # [window]: the column from which its entries' are counted
    starts: Vector  # [slice]: its first entry in the two arrays below
    columns: Vector
    values: Vector


class Packed(NamedTuple):
    """A matrix in the form that is fastest to multiply: dense bands, and a sparse remainder without zeros.

    Only a symmetric matrix has bands. Each serves the diagonal opposite too.
    """

    distances: Vector  # [band]: column − row, ascending from 0
    stride: int
    bands: Vector  # [band × stride + row]
    near: Slices  # the remainder's entries among the `Algebra.near_columns` around their window, in 16 bits
    far: Slices  # the others, whose origins are 0


# A sum over rows. On a device it may not have been computed yet: float() waits for it, while a `Ratio` hands it
# to a later kernel without waiting. Use or read it within the next few dozen sums.
Sum = SupportsFloat


class Ratio(NamedTuple):
    """A number for a kernel. It is 0 unless the denominator is positive."""

    numerator: Sum
    denominator: Sum = 1.0

    def __float__(self) -> float:
        denominator = float(self.denominator)
        return float(self.numerator) / denominator if denominator > 0 else 0.0


Argument = int | float | Ratio | Vector | tuple[object, ...]  # a tuple has named fields, which are arguments


class Algebra(ABC):
    real: RealType
    threads: int  # cores, or a GPU's multiprocessors
    is_cpu: bool  # it has a few threads, which each do best with a long run of rows
    near_columns = 0  # see `Packed`
    runs_ahead = (
        False  # calls return before their work is done, so reading a `Sum` at once would leave it idle
    )

    @property
    def slice_rows(self) -> int:
        """See `Slices`."""
        return LANES if self.is_cpu else WARP

    @abstractmethod
    def empty(self, size: int, dtype: DTypeLike | None = None) -> Vector:
        """Of `real`, unless another type is given."""

    @abstractmethod
    def zeros(self, size: int, dtype: DTypeLike | None = None) -> Vector: ...

    @abstractmethod
    def upload(self, host: HostArray) -> Vector:
        """A vector of the same type, which may share its memory."""

    @abstractmethod
    def download(self, vector: Vector) -> np.ndarray:
        """The values on the host, which may share its memory."""

    @abstractmethod
    def run(self, kernel: RowKernel, rows: int, *args: Argument) -> Sequence[Sum]:
        """Call the kernel for each row, and give the sums of what it returns."""

    @abstractmethod
    def multiply(self, matrix: Packed, rows: int, x: Vector, y: Vector) -> Sum:
        """y = A x. Gives x·y if the matrix has bands, and so is square."""

    @abstractmethod
    def prefix_sums(self, counts: Vector) -> tuple[Vector, int]:
        """The int64 running totals of int32 counts, with a leading 0; and the last of them."""

    @abstractmethod
    def stable_order(self, keys: Vector) -> Vector:
        """The int32 indices that sort 64-bit keys, none of them negative. The keys may be overwritten."""

    def recorded(self, work: Callable[[], None]) -> Callable[[], None]:
        """Something that does `work` with less of the host's time, by replaying its calls to `run` and `multiply`.

        `work` must do nothing else, read no sum, and give the same arguments every time.
        """
        return work

    def expect(self, total: Sum) -> None:  # noqa: B027
        """Say that the latest sum will be read while later work is queued, which must not delay it."""

    def synchronize(self) -> None:  # noqa: B027
        """Wait for the work that has been asked for."""
