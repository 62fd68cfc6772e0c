"""The miniFE run from the command line."""

import json
import os
import pty
import signal
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
from support import ROOT, python, run_json

from minife.backends.protocol import Binding
from minife.cli import main

PHASES = ["compile", "mesh", "structure", "assembly", "boundary", "transfer", "solve"]


def test_json_has_the_promised_fields():
    report = run_json("--nx", 6, "--ny", 5, "--backend", "simd", "--repeat", 3, "--threads", 2)
    expected = {
        "schema": 1,
        "backend": "simd",
        "dtype": "float64",
        "threads": 2,
        "ranks": 1,
        "elements": 150,
        "rows": 252,
    }
    assert {key: report[key] for key in expected} == expected and report["nnz"] == 19 * 16 * 16
    assert report["verify"]["passed"] and len(report["cg"]["residuals"]) == report["cg"]["iterations"] + 1
    assert report["seconds"]["assembly"] == sorted(report["assembly_samples"])[1]
    assert 0.8 < sum(report["seconds"][name] for name in PHASES) / report["seconds"]["total"] <= 1


def test_the_report_reads_well(capsys):
    assert main(["--nx", "8", "--backend", "simd", "--verify"]) == 0
    text = capsys.readouterr().out
    assert all(
        word in text for word in [*PHASES, "elements/s", "Mflop/s", "STC", "SciPy", "verification passed"]
    )


def test_an_unfinished_solve_says_so(capsys):
    assert main(["--nx", "20", "--backend", "simd", "--maxiter", "5"]) == 0
    assert "before converging" in capsys.readouterr().out


def test_no_solve(capsys):
    assert main(["--nx", "3", "--backend", "simd", "--no-solve", "--json", "-"]) == 0
    assert json.loads(capsys.readouterr().out)["cg"] is None


@pytest.mark.parametrize(
    ("array", "factor", "options", "failure"),
    [
        ("values", 1 + 1e-8, ["--verify"], "matrix against NumPy"),
        ("rhs", 1 + 1e-8, ["--verify"], "vector against NumPy"),
        ("values", 1.01, ["--no-solve"], "patch test"),
        ("values", np.nan, [], "patch test"),
        ("rhs", 1e3, [], "analytic solution"),
    ],
)
def test_one_corrupt_entry_fails(monkeypatch, capsys, array, factor, options, failure):
    assemble = Binding.assemble

    def corrupt(self, storage, *args):
        assemble(self, storage, *args)
        entries = getattr(storage, array)
        entries[len(entries) // 2] *= factor

    monkeypatch.setattr(Binding, "assemble", corrupt)
    assert main(["--nx", "6", "--backend", "simd", *options]) == 1
    assert failure in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("--nx 0", 2, "at least 1"),
        ("--nx -4", 2, "at least 1"),
        ("--nx ten", 2, "'ten'"),
        ("--nx 20000 --backend simd", 2, "GB of host memory"),
        ("--nx 99999999999999999", 2, "memory"),
        ("--backend sind", 2, "did you mean 'simd'"),
        ("--bakend simd", 2, "did you mean '--backend'"),
        ("--backend simd --gpu-share 0.5", 2, "does not apply"),
        ("--backend dp --gpu-share half", 2, "from 0 to 1"),
        ("--backend cp1 --chunk 0", 2, "at least 1"),
        ("--jitter 0.49 --nx 20 --backend simd", 2, "tangled"),
        ("--json /no/such/folder/a.json", 2, "no folder"),
        ("--device cuda:99", 3, "cuda"),
        ("slove", 2, "did you mean 'solve'"),
    ],
)
def test_bad_input_gets_one_line(capsys, words, code, message):
    assert main(words.split()) == code
    out, error = capsys.readouterr()
    assert not out and error.count("\n") == 1 and message in error


@pytest.mark.parametrize("words", ["--help", "--version", "solve --help", "compare --help"])
def test_help_imports_nothing_heavy(words):
    done = python("-X", "importtime", "-m", "minife", *words.split())
    assert done.returncode == 0 and "minife" in done.stdout and "numpy" not in done.stderr


def test_cached_kernels_load_without_numbas_compiler():
    for _ in range(2):  # the first may have to compile
        done = python("-X", "importtime", "-m", "minife", "--nx", 3, "--backend", "simd")
    assert done.returncode == 0 and "numba.np.linalg" not in done.stderr and "scipy.linalg" not in done.stderr


def test_backends_explains_what_is_missing(tmp_path):
    for module in ("cupy", "pyopencl", "mpi4py"):
        (tmp_path / f"{module}.py").write_text("raise ImportError('taken away')")
    without = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
    listing = run_json("backends", env=without)
    available = {entry["name"] for entry in listing["backends"] if entry["available"]}
    assert available == {"serial", "threaded", "simd", "mpi", "auto"}
    assert all("pip install" in entry["detail"] for entry in listing["devices"] + listing["mpi"])
    assert run_json("--nx", 3, "--backend", "mpi", env=without)["local_backend"] == "simd"
    assert python("-m", "minife", "--backend", "smemda", env=without).returncode == 3


def test_export_writes_the_solved_system(tmp_path):
    assert main(["--nx", "4", "--backend", "simd", "--export", str(tmp_path / "out")]) == 0
    matrix, rhs, x = (scipy.io.mmread(tmp_path / "out" / f"{name}.mtx") for name in "Abx")
    assert matrix.nnz == 13**3
    np.testing.assert_allclose(matrix @ x, rhs, atol=1e-14)


def test_a_terminal_shows_progress_and_ctrl_c_stops_the_solve():
    reader, terminal = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "minife",
        "--nx",
        "30000",
        "--ny",
        "4",
        "--maxiter",
        "999999",
        "--backend",
        "simd",
    ]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        command,
        stderr=terminal,
        cwd=ROOT,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        seen = b""
        while b"CG iteration" not in seen:
            seen += os.read(reader, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    rest = os.read(reader, 1 << 16)
    assert b"interrupted" in rest and b"Traceback" not in rest
