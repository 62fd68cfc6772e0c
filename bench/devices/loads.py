"""Processes that keep the host's cores or its memory busy."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bench.devices.harness import CORES

LOADS = ("idle", "cpu", "memory")

# It ends at its deadline or with its parent, so even a killed run leaves nothing behind.
_GENERATOR = """
import os, sys, time
size, parent, deadline = int(sys.argv[1]), int(sys.argv[2]), time.monotonic() + float(sys.argv[3])
source, target = bytearray(b"x") * size, bytearray(b"y") * size
print(flush=True)
while time.monotonic() < deadline and os.getppid() == parent:
    target[:] = source
    x = 1.0
    for _ in range(1000):
        x *= 1.00001
"""


@contextmanager
def host_load(kind: str, lifetime: float = 120.0) -> Iterator[list[subprocess.Popen[bytes]]]:
    """Run the block while every core multiplies (`cpu`), or half of them copy 64 MiB arrays (`memory`)."""
    count, size = {"idle": (0, 0), "cpu": (CORES, 0), "memory": (max(CORES // 2, 1), 1 << 26)}[kind]
    command = [sys.executable, "-I", "-S", "-c", _GENERATOR, str(size), str(os.getpid()), str(lifetime)]
    with ExitStack() as stack:
        processes = []
        for _ in range(count):
            processes.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
            stack.callback(processes[-1].kill)
        if not all(process.stdout and process.stdout.readline() for process in processes):
            raise RuntimeError(f"a {kind} load generator did not start")
        yield processes
        if any(process.poll() is not None for process in processes):
            raise RuntimeError(f"the {kind} load ended before the measurement did")
