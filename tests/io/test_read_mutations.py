"""Seeded damage to every format: the result is a sound mesh or an `InputError`, and nothing is printed."""

import random
import re

import pytest
from mesh_samples import SAMPLES, read, save

from minife import InputError, Mesh

ROUNDS = 150
WORDS = (
    b"",
    b"0",
    b"-1",
    b"1",
    b"9",
    b"2147483648",
    b"9" * 20,
    b"1e400",
    b"nan",
    b"0.5",
    b"-",
    b"x",
    b"\xff",
)
MARKS = (b"\n", b",", b"*", b"$", b'"', b"<", b"\0", b".", b"=", b"+", b"\r")


def mutated(content, rng):
    for _ in range(rng.choice((1, 1, 2, 4))):
        at = rng.randrange(len(content) + 1)
        lines = content.split(b"\n")
        line = rng.randrange(len(lines))
        match rng.randrange(7):
            case 0:
                content = content[:at] + bytes([rng.randrange(256)]) + content[at + 1 :]
            case 1:
                content = content[:at] + content[at + rng.randrange(1, 30) :]
            case 2:
                content = content[:at] + rng.choice(MARKS) + content[at:]
            case 3:
                content = b"\n".join(lines[:line] + lines[line + 1 :])
            case 4:
                content = b"\n".join([*lines[:line], rng.choice(lines), *lines[line:]])
            case 5:
                content = content[:at] + rng.choice((b"\xff" * 4, b"\0" * 4, b"\x7f" * 4)) + content[at + 4 :]
            case _:
                if words := list(re.finditer(rb"[\w.]+", content)):
                    word = rng.choice(words)
                    content = content[: word.start()] + rng.choice(WORDS) + content[word.end() :]
    return content


def check_mutations(folder, name, content, rounds=ROUNDS, seed=0):
    rng = random.Random(f"{name} {seed}")
    refused = 0
    for _ in range(rounds):
        try:
            mesh, _ = read(save(folder, name, mutated(content, rng)))
        except InputError as error:
            assert str(error).isprintable()
            # Our own parsers must name the fault; only the netCDF and HDF5 libraries may raise under them.
            assert error.__cause__ is None or content.startswith((b"CDF", b"\x89HDF"))
            refused += 1
        else:
            numbers = {"node_numbers": mesh.node_numbers, "cell_numbers": mesh.cell_numbers}
            Mesh(mesh.points, mesh.cells, mesh.cell_sets, mesh.face_sets, mesh.node_sets, **numbers)
    assert refused


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(tmp_path, capfd, name):
    check_mutations(tmp_path, name, SAMPLES[name])
    assert capfd.readouterr() == ("", "")
