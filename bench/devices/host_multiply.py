"""The kernel of sweep.cl on the host's cores and vector lanes."""

import numba
import numpy as np

from bench.devices.harness import Array

FACTOR = np.float32(1.00001)
_BLOCK = 1024  # stays in the first-level cache


@numba.njit(parallel=True)
def multiply(values: Array, multiplies: int) -> None:
    for start in numba.prange((values.size + _BLOCK - 1) // _BLOCK):
        block = values[start * _BLOCK : (start + 1) * _BLOCK]
        for _ in range(multiplies // 4):  # four for each load and store, which would otherwise set the pace
            for i in range(block.size):
                block[i] = block[i] * FACTOR * FACTOR * FACTOR * FACTOR
        for _ in range(multiplies % 4):
            for i in range(block.size):
                block[i] *= FACTOR
