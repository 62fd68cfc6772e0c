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


def launched_as() -> tuple[int, int | None]:
    """This process's rank and the job's size by the launcher's word. Bare PMIx does not tell the size."""
    for rank, size in _VARIABLES:
        if os.environ.get(size, "").isdecimal():
            return int(os.environ.get(rank, "0")), int(os.environ[size])
    if os.environ.get("PMIX_RANK", "").isdecimal():
        return int(os.environ["PMIX_RANK"]), None
    return 0, 1


def launched_world() -> Any:
    """MPI's world if a launcher started several ranks, else None, with MPI left alone."""
    rank, size = launched_as()
    if size == 1:
        return None
    mpi = require("mpi4py.MPI", "running on several ranks", 'mpich]" or, with a cluster\'s own MPI, ".[mpi')
    world = mpi.COMM_WORLD
    if size not in (None, world.size) or rank >= world.size:
        library = " ".join(mpi.Get_library_version().splitlines()[0].split()[:3]).strip(",\0")
        raise BackendUnavailable(
            f"the launcher started {size or 'several'} ranks, but the MPI library ({library}) sees {world.size}; "
            "use the mpiexec that belongs to that library"
        )
    return world
