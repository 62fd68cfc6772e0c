"""Checks of an assembled or solved system."""

from typing import Any, NamedTuple


class Check(NamedTuple):
    error: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return bool(self.error <= self.tolerance)  # never for NaN

    def as_json(self) -> dict[str, Any]:
        return {"passed": self.passed, "error": float(self.error), "tolerance": float(self.tolerance)}
