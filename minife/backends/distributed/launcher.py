"""Tell, without touching MPI, whether a launcher started this process."""

import os
from typing import Any

from minife.errors import BackendUnavailable, require

# Open MPI, MPICH and its relatives, MVAPICH, and a Slurm job step. A batch script itself has none of these.
_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_NOT_OPEN_MPI = ("MPICH", "Intel MPI", "MVAPICH", "MVAPICH2")


def launched_as() -> tuple[int, int | None]:
    """This process's rank and the job's size by the launcher's word. Bare PMIx does not tell the size."""
    for rank, size in _VARIABLES:
        if os.environ.get(size, "").isdecimal():
            return int(os.environ.get(rank, "0")), int(os.environ[size])
    if os.environ.get("PMIX_RANK", "").isdecimal():
        return int(os.environ["PMIX_RANK"]), None
    return 0, 1


def library_name(version: str) -> str:
    """The name and number, from the paragraph that MPI gives as its version."""
    return " ".join(version.splitlines()[0].split()[:3]).strip(",\0")


def _uninitialised_mpi() -> Any:
    advice = 'mpich]" or, with a cluster\'s own MPI, ".[mpi'
    settings = require("mpi4py", "running on several ranks", advice).rc
    before = settings.initialize, settings.finalize
    settings.initialize, settings.finalize = False, True
    try:
        return require("mpi4py.MPI", "running on several ranks", advice)
    finally:
        settings.initialize, settings.finalize = before


def launched_world() -> Any:
    """MPI's world if a launcher started several ranks, else None, with MPI left alone."""
    rank, size = launched_as()
    if size == 1:
        return None
    mpi = _uninitialised_mpi()
    library = library_name(mpi.Get_library_version())
    mismatch = BackendUnavailable(
        f"the launcher that started these {size or 'several'} ranks does not match the MPI library ({library}); "
        "use the mpiexec that belongs to that library"
    )
    if not mpi.Is_initialized():
        if "OMPI_COMM_WORLD_SIZE" in os.environ and mpi.get_vendor()[0] in _NOT_OPEN_MPI:
            raise mismatch  # these abort the process instead of starting alone
        mpi.Init_thread(mpi.THREAD_SERIALIZED)
    if size not in (None, mpi.COMM_WORLD.size) or rank >= mpi.COMM_WORLD.size:
        raise mismatch
    return mpi.COMM_WORLD
