"""What the drivers share: their arguments, a checked timing, and writing the table."""

import argparse
import csv
import statistics
from pathlib import Path
from time import perf_counter

import numpy as np

import minife


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--nx", type=int, default=100)
    result.add_argument("--repeat", type=int, default=9)
    result.add_argument(
        "-o", "--output", type=Path, default=Path("results"), help="the folder for the table and the plot"
    )
    return result


def device_parser(description):
    result = parser(description)
    result.add_argument("--device", help="cuda[:N] or opencl[:PLATFORM.DEVICE]")
    return result


class Trial:
    """A jittered box, and the `simd` result that every timed system must match."""

    def __init__(self, nx, repeat):
        self.mesh, self._repeat = minife.box_mesh(nx, jitter=0.2), repeat
        self._expected = minife.assemble(self.mesh, "simd").to_scipy()

    def milliseconds(self, **options):
        """The median time, the median of each stage, and the assembler."""
        assembler = minife.Assembler(self.mesh, **options)
        system, samples = assembler.assemble(), []
        for _ in range(self._repeat):
            start = perf_counter()
            assembler.assemble(out=system)
            samples.append({"total": perf_counter() - start, **assembler.stages})
        (matrix, rhs), (expected, loads) = system.to_scipy(), self._expected
        for found, wanted in ((matrix.data, expected.data), (rhs, loads)):
            if not np.abs(found - wanted).max() <= 1e-11 * np.abs(wanted).max():
                raise SystemExit(f"the system from {options} is wrong")
        return {
            key: 1e3 * statistics.median(sample[key] for sample in samples) for key in samples[0]
        }, assembler


def _columns(rows):
    return list(dict.fromkeys(key for row in rows for key in row))


def write_table(path, rows):
    """Print the rows, and save them as CSV."""
    columns = _columns(rows)
    cells = [
        [f"{value:.4g}" if isinstance(value := row.get(key, ""), float) else str(value) for key in columns]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(columns, *cells, strict=True)]
    for line in (columns, *cells):
        print("  ".join(text.rjust(width) for text, width in zip(line, widths, strict=True)))
    save_table(path, rows)


def save_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, _columns(rows))
        writer.writeheader()
        writer.writerows(rows)
