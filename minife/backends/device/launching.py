"""The arguments that the assembly kernels share: coefficients, and the queue of persistent groups."""

from typing import Any

import numpy as np

from minife.backends.device.placement import Placed
from minife.backends.device.runtime import Kernel, Runtime
from minife.backends.protocol import Coefficient


class Coefficients:
    """Turns the conductivity and the source into COEFFICIENT_PARAMETERS."""

    def __init__(self, runtime: Runtime, real: np.dtype[Any], placement: str) -> None:
        self._runtime, self._real, self._placement = runtime, real, placement
        self._uniform = (np.int32(0), runtime.empty(1, real))
        self._arrays: dict[int, Placed] = {}
        self._last: tuple[Any, tuple[Any, ...]] = (None, ())

    def arguments(self, conductivity: Coefficient, source: Coefficient) -> tuple[Any, ...]:
        if not (isinstance(conductivity, float) and isinstance(source, float)):
            return self._one(0, conductivity) + self._one(1, source)
        if self._last[0] != (conductivity, source):  # microseconds count beside a GPU's assembly
            self._last = (conductivity, source), self._one(0, conductivity) + self._one(1, source)
        return self._last[1]

    def _one(self, which: int, value: Coefficient) -> tuple[Any, ...]:
        if isinstance(value, float):
            return (self._real.type(value), *self._uniform)
        if which not in self._arrays:
            self._arrays[which] = Placed(self._runtime, len(value), self._real, self._placement)
        self._arrays[which].send(value)
        return self._real.type(0), np.int32(1), self._arrays[which].device


class Launcher:
    """Runs a FOR_EACH kernel with a group for each item, or with resident groups that pull items from a queue."""

    def __init__(self, runtime: Runtime, kernel: Kernel, persistent: bool) -> None:
        self._runtime, self.kernel = runtime, kernel
        self.queue = runtime.empty(1, np.int32)
        self._resident = kernel.resident_groups() if persistent else 0

    def groups(self, items: int, limit: int | None = None) -> int:
        """Get ready for a launch over `items`, and give its number of groups."""
        if not self._resident:
            return items
        self._runtime.zero(self.queue)
        return min(items, limit or self._resident)
