"""Index widths, and SciPy's view of CSR arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_INT32_ENTRIES = 2**31 - 64  # the vector searches read a little past a row's end


def index_type(nnz: int) -> type[np.int32] | type[np.int64]:
    return np.int32 if nnz <= MAX_INT32_ENTRIES else np.int64


def offset_type(longest_row: int) -> np.dtype[Any]:
    """The narrowest type that holds an offset within a row."""
    return np.min_scalar_type(max(longest_row - 1, 0))


def scipy_matrix(values: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any], columns: int) -> Any:
    """Wrap the arrays as they are. SciPy's constructor would scan them, and might copy them."""
    from scipy.sparse import csr_array

    matrix = csr_array((len(indptr) - 1, columns), dtype=values.dtype)
    matrix.data, matrix.indices, matrix.indptr = values, indices, indptr
    matrix.has_canonical_format = True
    return matrix
