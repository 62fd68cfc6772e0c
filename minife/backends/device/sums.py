"""Sums that stay on the device until someone reads them. See rows.cl."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from minife.backends.algebra import Sum
from minife.backends.device.runtime import Event, KernelArgument, Runtime
from minife.codegen.rowwise import MOST_SUMS
from minife.support.arrays import RealType

SLOT_PARTS = 1024  # the most groups that a summing kernel has
_SLOTS = 64
_INT32 = list(np.arange(SLOT_PARTS + 1, dtype=np.int32))  # making them at each launch would slow CG on a GPU


class SumSlots:
    """A ring of slots, each with room for the parts of one sum."""

    def __init__(self, runtime: Runtime, real: RealType) -> None:
        self._runtime, self._real, self._taken = runtime, real.type, 0
        self._events: list[Event | None] = [None] * _SLOTS
        self._zero, self._is_discarding = self._real(0), False
        self._parts = runtime.zeros((_SLOTS + MOST_SUMS) * SLOT_PARTS, real)
        # Where it can, a GPU writes its sums straight to the host too, which saves a copy between kernels.
        self._in_place = runtime.info.zero_copy and runtime.dialect == "cuda"
        if self._in_place:
            self._posted, self._host = runtime.mapped(self._parts.size, real)
        else:
            self._posted, self._host = self._parts, runtime.pinned(self._parts.size, real)

    def take(self, sums: int, groups: int) -> tuple[list["DeviceSum"], tuple[KernelArgument, ...]]:
        """Consecutive slots for a kernel's sums, and its SUM_PARAMETERS."""
        if self._is_discarding:
            return [], (self._parts, self._posted, _INT32[_SLOTS])
        if self._taken % _SLOTS + sums > _SLOTS:
            self._taken += -self._taken % _SLOTS
        first, self._taken = self._taken, self._taken + sums
        taken = [DeviceSum(self, number, groups) for number in range(first, self._taken)]
        return taken, (self._parts, self._posted, _INT32[first % _SLOTS])

    @contextmanager
    def discarding(self) -> Iterator[None]:
        """Sums go to spare slots past the ring. A recorded kernel would otherwise overwrite later sums."""
        self._is_discarding = True
        try:
            yield
        finally:
            self._is_discarding = False

    def arguments(self, total: Sum) -> tuple[KernelArgument, ...]:
        """Those of `total_of`."""
        if isinstance(total, DeviceSum) and total.value is None:
            return _INT32[self._slot(total)], _INT32[total.groups], self._zero
        return _INT32[0], _INT32[0], self._real(float(total))

    def post(self, total: "DeviceSum") -> Event:
        """Start bringing the parts to the host."""
        if self._in_place:
            slot = self._slot(total)
            self._events[slot] = event = self._runtime.milestone(self._events[slot])
            return event
        self._runtime.enqueue_download(self._parts, self._on_host(total), self._slot(total) * SLOT_PARTS)
        return self._runtime.mark_copy() if total.groups else self._runtime.mark()

    def read(self, total: "DeviceSum") -> float:
        self._runtime.wait(total.arrival or self.post(total))
        return float(np.add.reduce(self._on_host(total), dtype=np.float64))

    def _on_host(self, total: "DeviceSum") -> np.ndarray:
        return self._host[self._slot(total) * SLOT_PARTS :][: total.groups]

    def _slot(self, total: "DeviceSum") -> int:
        assert self._taken - total.number <= _SLOTS, "later sums have overwritten this one"
        return total.number % _SLOTS


class DeviceSum:
    def __init__(self, slots: SumSlots, number: int, groups: int) -> None:
        self._slots, self.number, self.groups = slots, number, groups
        self.arrival: Event | None = None
        self.value: float | None = None

    def __float__(self) -> float:
        if self.value is None:
            self.value = self._slots.read(self)
        return self.value
