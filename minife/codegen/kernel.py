"""numba, with its traps covered: caching that is safe across edits and ranks, threads, compile timing.

Kernels neither allocate nor count references; their callers pass every array in.
"""

import hashlib
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Generic, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding
from numba.core.dispatcher import Dispatcher

from minife.codegen.disk_cache import cache_on_disk
from minife.codegen.threads import ThreadCompiler
from minife.support.affinity import openmp_binds_threads, staying_unpinned
from minife.support.compiling import announce_compiling
from minife.support.timing import phase

Function = TypeVar("Function", bound=Callable[..., object])
Returned = TypeVar("Returned")

_FLAGS = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True, "_nrt": False}
# Files whose code or constants are compiled into kernels that other files define.
_SHARED_SOURCES = (
    "codegen/*.py",
    "assembly/csr.py",
    "assembly/offsets.py",
    "assembly/plan.py",
    "assembly/tasks.py",
    "backends/algebra.py",
    "backends/cpu/element.py",
    "backends/cpu/runs.py",
    "backends/cpu/scatter.py",
    "mesh/touching/overlap.py",
)
_LAYOUT_FLAGS = 0x0103  # NumPy's flags for C order, Fortran order and aligned
REGROUPING = {"reassoc", "contract", "nsz"}
_compiling = threading.RLock()
_one_launch_at_a_time = threading.Lock()
_entering_openmp = staying_unpinned if openmp_binds_threads() else nullcontext

# An unsigned index spares numba its test for negative ones, so that loops vectorise.
unsigned = cast("Callable[[int], int]", np.uint64)
signed = cast("Callable[[float], int]", np.int64)


class Static(int):
    """An argument that is compiled into the kernel, so that loops over it unroll."""


def inline(function: Function) -> Function:
    """A helper for kernels. Its sums keep their order, even within a `summing_kernel`."""
    compiler = numba.njit(forceinline=True, no_cpython_wrapper=True, fastmath={"contract"}, **_FLAGS)
    return cast("Function", compiler(function))


def pool_size() -> int:
    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def cpu_features() -> frozenset[str]:
    """The instruction sets that numba generates code for."""
    features = numba.config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    enabled = {name[1:] for name in features.split(",") if name.startswith("+")}
    return frozenset(name for name in enabled if numba.config.ENABLE_AVX or not name.startswith("avx"))


@cache
def _fingerprint() -> str:
    """numba's own cache key misses edits to other files, so ours covers every file with kernel code."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(repr((numba.config.CPU_NAME, sorted(cpu_features()))).encode())
    for pattern in _SHARED_SOURCES:
        for file in sorted(package.glob(pattern)):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def _kinds(args: tuple[object, ...]) -> tuple[object, ...]:
    """Tells apart the same things as numba's types do here, at a tenth of the cost."""
    return tuple(
        [
            (arg.dtype, arg.ndim, arg.flags.num & _LAYOUT_FLAGS)
            if isinstance(arg, np.ndarray)
            else (type(arg), _kinds(arg))
            if isinstance(arg, tuple)
            else arg
            if type(arg) is Static
            else type(arg)
            for arg in args
        ]
    )


def _numba_type(arg: object) -> numba.types.Type:
    """Read-only arrays count as writable, or each kernel would be compiled for both."""
    if isinstance(arg, np.ndarray):
        return numba.typeof(arg).copy(readonly=False)
    if isinstance(arg, tuple):
        return numba.types.BaseTuple.from_types([_numba_type(item) for item in arg], type(arg))
    return numba.types.literal(int(arg)) if type(arg) is Static else numba.typeof(arg)


def _numba_types(args: tuple[object, ...]) -> tuple[numba.types.Type, ...]:
    return tuple(map(_numba_type, args))


class Kernel(Generic[Returned]):
    """A function compiled at its first call for each set of argument types, and cached on disk."""

    def __init__(self, function: Callable[..., Returned], fastmath: bool | set[str] = False) -> None:
        self._function = cast("FunctionType", function)
        self._options: dict[str, object] = {"fastmath": fastmath, **_FLAGS}
        self.other_source = b""  # what is compiled into it from outside its file and the shared ones
        self._compiled: dict[tuple[object, ...], Callable[..., Returned]] = {}

    def __call__(self, *args: object) -> Returned:
        return self._entry_point(args)(*args)

    def machine_code(self, *args: object) -> str:
        """The assembly code for these arguments, compiled afresh because the cache keeps none."""
        types = _numba_types(args)
        dispatcher = self._dispatcher(types)
        self._before_compiling()
        dispatcher.compile(types)
        return str(dispatcher.inspect_asm(types))

    def _entry_point(self, args: tuple[object, ...]) -> Callable[..., Returned]:
        key = _kinds(args)
        if key not in self._compiled:
            with phase("compile"), _compiling:
                self._compiled[key] = self._compile(_numba_types(args))
        return self._compiled[key]

    def _compile(self, types: tuple[numba.types.Type, ...]) -> Callable[..., Returned]:
        dispatcher = self._dispatcher(types)
        cache_on_disk(dispatcher, self._before_compiling)
        return cast("Callable[..., Returned]", dispatcher.compile(types))

    def _before_compiling(self) -> None:
        announce_compiling()

    def _dispatcher(self, types: tuple[numba.types.Type, ...]) -> Dispatcher:
        """A name of its own gives each variant its own symbols and cache index, which racing ranks cannot mix up."""
        source = Path(self._function.__code__.co_filename).read_bytes() + self.other_source
        digest = hashlib.sha256(source + f"{_fingerprint()}{types}".encode()).hexdigest()
        copy = FunctionType(self._function.__code__, self._function.__globals__)
        copy.__qualname__ = f"{self._function.__name__}_{digest[:16]}"
        return numba.njit(**self._options)(copy)


@cache
def _start_pool() -> bool:
    """True if Python threads must take turns: the workqueue layer aborts when two enter it at once."""
    with _entering_openmp():
        numba.get_num_threads()
    return bool(numba.threading_layer() == "workqueue")


def _on_the_pool(entry_point: Callable[..., None], workers: int, args: tuple[object, ...]) -> None:
    before = numba.get_num_threads()
    try:
        with _one_launch_at_a_time if _start_pool() else _entering_openmp():
            entry_point(-workers, *args)
    finally:
        numba.set_num_threads(before)  # the pool has overwritten the caller's setting


class ThreadKernel(Kernel[None]):
    """`kernel(threads, *args)` runs `function(thread, threads, *args)` once for each thread."""

    def __init__(self, function: Callable[..., None], fastmath: bool | set[str] = False) -> None:
        super().__init__(function, fastmath)
        self._options["pipeline_class"] = ThreadCompiler

    def __call__(self, *args: object) -> None:
        self.bound(*args)()

    def bound(self, *args: object) -> Callable[[], None]:
        """The call with these arguments, to be made many times without looking at their types again."""
        threads, entry_point = cast("int", args[0]), self._entry_point((0, *args))
        if threads == 1:
            return partial(entry_point, 0, *args)
        return partial(_on_the_pool, entry_point, min(threads, pool_size()), args)

    def _dispatcher(self, types: tuple[numba.types.Type, ...]) -> Dispatcher:
        _start_pool()  # which gives LLVM the pool's address
        return super()._dispatcher(types)


def summing_kernel(function: Callable[..., None]) -> ThreadKernel:
    """A `ThreadKernel` whose sums may be regrouped into vector lanes, the same way at every call."""
    return ThreadKernel(function, REGROUPING)


@inline
def share(count: int, thread: int, threads: int) -> tuple[int, int]:
    """The range of `count` items that falls to `thread`."""
    return unsigned(count * thread // threads), unsigned(count * (thread + 1) // threads)
