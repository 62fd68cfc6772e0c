"""Vectors and matrices on a device."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from minife.backends.algebra import (
    LANES,
    WARP,
    WINDOW,
    Algebra,
    Argument,
    HostArray,
    Packed,
    Ratio,
    Sum,
    Vector,
)
from minife.backends.device.runtime import Kernel, KernelArgument, Runtime, read_source
from minife.backends.device.sources import Program
from minife.backends.device.sums import SLOT_PARTS, DeviceSum, SumSlots
from minife.codegen.rowwise import MOST_SUMS, RowKernel
from minife.codegen.rowwise_c import REAL, WHOLE, Kind, array_kind, c_functions, flattened
from minife.support.arrays import RealType
from minife.support.timing import phase

_RATIO = "ratio"  # the kind of an argument that the kernel works out from sums
_RUNS_PER_CORE = 8  # on a CPU


class _Launch(NamedTuple):
    kernel: Kernel
    rows_per_group: int
    most_groups: int

    def groups(self, rows: int) -> int:
        return min(-(-rows // self.rows_per_group), self.most_groups)


def _kind(argument: object) -> Kind:
    if isinstance(argument, int):
        return WHOLE
    if isinstance(argument, float):
        return REAL
    if isinstance(argument, Ratio):
        return _RATIO
    if isinstance(argument, tuple):
        return tuple(zip(argument._fields, map(_kind, argument), strict=True))  # type: ignore[attr-defined]
    return array_kind(cast("Vector", argument).dtype)


def _prelude(vectorised: bool, **defines: int) -> str:
    hint = '_Pragma("clang loop vectorize(enable)")'  # it lets the compiler regroup sums too
    named = {"VECTORISED": hint * vectorised, "SLOT_PARTS": SLOT_PARTS, **defines}
    return "".join(f"#define {name} {value}\n" for name, value in named.items()) + read_source("rows.cl")


@cache
def row_kernel_source(kernel: RowKernel, kinds: tuple[Kind, ...]) -> str:
    """A program whose kernel `rows` takes the row count, SUM_PARAMETERS, and the arguments flattened."""
    leaves = [leaf for n, kind in enumerate(kinds) for leaf in flattened(f"argument{n}", kind)]
    parameters = [
        f"RATIO_PARAMETERS({name})" if kind == _RATIO else f"{kind} {name}" for kind, name in leaves
    ]
    return "\n".join(
        [
            _prelude(vectorised=not kernel.has_loops, RUN_STEP=1 if kernel.has_loops else 64),
            c_functions(kernel, [REAL if kind == _RATIO else kind for kind in kinds]),
            f"KERNEL void GROUP_SIZE(GROUP, 1) rows(i64 count, SUM_PARAMETERS, {', '.join(parameters)}) {{",
            "LOCAL real terms[GROUP + 1];",
            *(f"DECLARE_RATIO({name})" for kind, name in leaves if kind == _RATIO),
            f"real sums[{MOST_SUMS}] = {{0}};",
            f"FOR_ROWS(row, count) one_row(row, {', '.join(name for _, name in leaves)}, sums);",
            *(f"leave_part(sums[{n}], terms, parts, posted, slot + {n});" for n in range(kernel.sums)),
            "}",
        ]
    )


def algebra_source(number: np.dtype[np.generic]) -> str:
    typedef = f"typedef {'double' if number == np.float64 else 'float'} number;"
    prelude = _prelude(vectorised=True, LANES=LANES, WARP=WARP, WINDOW=WINDOW, RUN_STEP=WINDOW)
    return "\n".join([typedef, prelude, read_source("algebra.cl")])


class DeviceAlgebra(Algebra):
    runs_ahead = True

    def __init__(self, runtime: Runtime, real: RealType) -> None:
        self.runtime, self.real, self.is_cpu = runtime, real, runtime.info.is_cpu
        self.threads = runtime.info.compute_units
        self._launches: dict[tuple[object, ...], _Launch] = {}
        self._programs: dict[np.dtype[np.generic], Program] = {}

    @cached_property
    def _slots(self) -> SumSlots:
        return SumSlots(self.runtime, self.real)

    def empty(self, size: int, dtype: DTypeLike | None = None) -> Vector:
        return self.runtime.empty(size, self.real if dtype is None else dtype)

    def zeros(self, size: int, dtype: DTypeLike | None = None) -> Vector:
        return self.runtime.zeros(size, self.real if dtype is None else dtype)

    def upload(self, host: HostArray) -> Vector:
        return self.runtime.upload(host)

    def download(self, vector: Vector) -> np.ndarray:
        return self.runtime.download(vector)

    def run(self, kernel: RowKernel, rows: int, *args: Argument) -> Sequence[Sum]:
        values: list[KernelArgument] = []
        key: list[object] = [kernel]
        self._flatten(args, values, key)
        launch = self._launches.get(tuple(key)) or self._launches.setdefault(
            tuple(key), self._prepare(kernel, args)
        )
        groups = launch.groups(rows)
        sums, slots = self._slots.take(kernel.sums, groups)
        launch.kernel(rows, *slots, *values, groups=groups)
        return sums

    def _flatten(self, args: tuple[object, ...], values: list[KernelArgument], types: list[object]) -> None:
        for argument in args:
            if (dtype := getattr(argument, "dtype", None)) is not None and not isinstance(argument, float):
                values.append(argument)  # type: ignore[arg-type]
                types.append(dtype)
            elif isinstance(argument, Ratio):
                values += self._slots.arguments(argument.numerator)
                values += self._slots.arguments(argument.denominator)
                types.append(Ratio)
            elif isinstance(argument, tuple):
                self._flatten(argument, values, types)
            else:
                values.append(
                    np.int64(argument)
                    if isinstance(argument, int)
                    else self.real.type(cast("float", argument))
                )
                types.append(type(argument))

    def _prepare(self, kernel: RowKernel, args: tuple[Argument, ...]) -> _Launch:
        with phase("compile"):
            kinds = tuple(map(_kind, args))
            sums = bool(kernel.sums) or _RATIO in kinds
            group = 1 if self.is_cpu else 128 if kernel.has_loops else 512
            program = Program(self.runtime, row_kernel_source(kernel, kinds), self.real, group)
            return self._launch_of(program, "rows", sums, kernel.grain)

    def _launch_of(self, program: Program, name: str, sums: bool, grain: int) -> _Launch:
        """A sum has a part from each group, so a kernel that leaves or reads one has only resident groups."""
        kernel, units = program[name], self.runtime.info.compute_units
        if self.is_cpu:
            return _Launch(kernel, grain, min(_RUNS_PER_CORE * units, SLOT_PARTS))
        resident = (
            kernel.resident_groups() if self.runtime.dialect == "cuda" else units * 1536 // program.group
        )
        return _Launch(kernel, program.group, min(resident, SLOT_PARTS) if sums else 2**31 - 1)

    def _program(self, number: np.dtype[np.generic]) -> Program:
        if number not in self._programs:
            self._programs[number] = Program(
                self.runtime, algebra_source(number), self.real, 1 if self.is_cpu else 512
            )
        return self._programs[number]

    def multiply(self, matrix: Packed, rows: int, x: Vector, y: Vector) -> Sum:
        if (key := ("multiply", y.dtype)) not in self._launches:
            self._launches[key] = self._launch_of(self._program(y.dtype), "multiply", True, 256)
        launch, (distances, stride, bands, _, far) = self._launches[key], matrix
        groups = launch.groups(rows)
        dots, slots = self._slots.take(min(distances.size, 1), groups)
        sizes = (np.int32(far.values.size > 0), np.int32(distances.size))
        arrays = (distances, np.int64(stride), bands, far.order, far.starts, far.columns, far.values)
        launch.kernel(rows, *slots, *sizes, *arrays, x, y, groups=groups)
        return dots[0] if dots else 0.0

    def recorded(self, work: Callable[[], None]) -> Callable[[], None]:
        with self._slots.discarding():
            return self.runtime.recorded(work)

    def prefix_sums(self, counts: Vector) -> tuple[Vector, int]:
        program, chunks = self._program(self.real), min(64 if self.is_cpu else 4096, counts.size // 32 + 1)
        totals, sums = self.empty(chunks, np.int64), self.empty(counts.size + 1, np.int64)
        layout = (np.int64(-(-counts.size // chunks)), np.int64(counts.size))
        program["add_up_chunks"](chunks, *layout, counts, totals)
        program["write_prefix_sums"](chunks, *layout, counts, totals, sums)
        return sums, self.runtime.last(sums)

    def stable_order(self, keys: Vector) -> Vector:
        if self.is_cpu:  # NumPy's sort is much the faster on the same cores
            return self.upload(np.argsort(self.download(keys), kind="stable").astype(np.int32))
        merged_keys, order, merged = (
            self.empty(keys.size, np.uint64),
            *(self.empty(keys.size, np.int32) for _ in range(2)),
        )
        for doublings in range(max(keys.size - 1, 1).bit_length()):
            self._program(self.real)["merge_runs"](
                keys.size, np.int64(1 << doublings), keys, order, merged_keys, merged
            )
            keys, order, merged_keys, merged = merged_keys, merged, keys, order
        return order

    def expect(self, total: Sum) -> None:
        if isinstance(total, DeviceSum):
            total.arrival = self._slots.post(total)

    def synchronize(self) -> None:
        self.runtime.synchronize()
