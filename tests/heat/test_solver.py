"""`minife.Solver`: solving again, the system, and gradients."""

import numpy as np
import pytest
from helpers import ROOT, python, shuffled, tetrahedra, with_unused_points

import minife
from minife import InputError, Problem, Solver
from minife.assembly.ordering import is_badly_numbered

MESH = minife.box_mesh(14, 12, 10, jitter=0.2)
RANDOM = np.random.default_rng(0)
K, Q = RANDOM.uniform(1, 3, (2, len(MESH.cells)))
VALUES = {
    "conductivity": K,
    "source": Q,
    "temperature": {"xmin": 10, "ymin": 12},
    "flux": {"zmax": 3},
    "convection": {"xmax": (5, 20)},
}
CHANGES = [
    {"conductivity": K * RANDOM.uniform(0.7, 1.4, len(K))},
    {"conductivity": 10 ** RANDOM.uniform(-2, 3, len(K)), "source": 0.0},
    {"temperature": {"ymin": lambda p: 30 * p[:, 0]}},
    {"flux": {"zmax": -50}, "convection": {"xmax": (1e4, 0)}},
    {"conductivity": 1e30},
    {},
]


@pytest.mark.parametrize("preconditioner", ["jacobi", "amg"])
def test_each_solve_equals_that_of_a_new_problem(family, preconditioner):
    solver = Solver(Problem(MESH, **VALUES), preconditioner=preconditioner, **family)
    results = [solver.solve(**change) for change in [{}, *CHANGES]]
    for result, change in zip(results, [{}, *CHANGES], strict=True):
        merged = {
            name: old | change.get(name, {}) if isinstance(old, dict) else change.get(name, old)
            for name, old in VALUES.items()
        }
        expected = minife.solve(Problem(MESH, **merged), "simd", preconditioner="jacobi")
        np.testing.assert_allclose(result.u, expected.u, atol=1e-5 * np.ptp(expected.u))
        assert result.heat_flow == pytest.approx(expected.heat_flow, rel=1e-4)


def test_the_last_solution_and_the_hierarchy_are_reused_where_that_pays():
    solver = Solver(Problem(MESH, K, Q, {"xmin": 0}), "simd", preconditioner="amg")
    first = solver.solve()
    assert solver.solve(conductivity=3 * K).iterations <= 2
    assert solver.solve(**CHANGES[0]).multigrid["levels"] == first.multigrid["levels"]
    assert (
        solver.solve(conductivity=CHANGES[1]["conductivity"]).multigrid["levels"] != first.multigrid["levels"]
    )


@pytest.mark.parametrize(
    "mesh", [MESH, shuffled(minife.box_mesh(18, jitter=0.2))], ids=["ordered", "renumbered"]
)
@pytest.mark.filterwarnings("ignore:.*mirrored")
def test_the_system_is_that_of_the_last_solve_in_the_users_numbering(family, mesh):
    solver = Solver(Problem(mesh, **VALUES | {"conductivity": 2.0, "source": 1.0}), **family)
    u = solver.solve(conductivity=7.0, temperature={"xmin": -4}).u
    matrix, rhs = solver.system().to_scipy()
    np.testing.assert_allclose(matrix @ u, rhs, atol=1e-6)
    assert abs(matrix - matrix.T).max() < 1e-12 and np.array_equal(
        solver.system().point_indices, np.arange(len(u))
    )


@pytest.mark.parametrize(
    "mesh",
    [with_unused_points(MESH), tetrahedra(minife.box_mesh(4)), shuffled(minife.box_mesh(17))],
    ids=["hex8", "tet4", "renumbered"],
)
@pytest.mark.filterwarnings("ignore:.*mirrored")
def test_the_gradient_agrees_with_finite_differences(family, mesh):
    random = np.random.default_rng(1)
    values = dict(zip(("conductivity", "source"), random.uniform(1, 3, (2, len(mesh.cells))), strict=True))
    solver = Solver(Problem(mesh, **VALUES | values), rtol=1e-13, **family)
    gradient = solver.gradient(2 * solver.solve().u)
    for name, value in values.items():
        for step in (1e-4 * random.standard_normal(len(value)), 1e-2 * (np.arange(len(value)) == 5)):
            up, down = (np.nansum(solver.solve(**{name: value + sign * step}).u ** 2) for sign in (1, -1))
            assert gradient[name] @ step == pytest.approx((up - down) / 2, rel=1e-4)


def test_the_gradient_in_extreme_units():
    solver = Solver(Problem(minife.box_mesh(4), 1e-100, 1e50, {"xmin": 0}), "simd")
    total = solver.solve().u.sum()
    gradient = solver.gradient(np.full(125, 1e-60))
    assert (gradient["conductivity"].sum(), gradient["source"].sum()) == pytest.approx(
        (-total * 1e40, total * 1e-110), rel=1e-6
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda solver: solver.solve(conductivty=2), "did you mean 'conductivity'"),
        (lambda solver: solver.solve(conductivity=K[1:]), "one value per cell"),
        (lambda solver: solver.solve(temperature={"xmin": 1}), "no temperature on 'xmin'"),
        (lambda solver: solver.solve(flux={"xmax": 1}), "no flux on 'xmax'"),
        (lambda solver: solver.solve(convection={"xmax": (0, 1)}), "undetermined"),
        (lambda solver: solver.gradient(np.ones(3)), "one value per point"),
        (lambda solver: solver.gradient(np.full(len(MESH.points), np.nan)), "must be finite"),
    ],
)
def test_bad_input_is_refused_and_costs_nothing(call, message):
    solver = Solver(Problem(MESH, source=1, convection={"xmax": (5, 20)}), "simd")
    with pytest.raises(InputError, match="call solve"):
        solver.gradient(np.ones(len(MESH.points)))
    before = solver.gradient(solver.solve().u)
    with pytest.raises(InputError, match=message):
        call(solver)
    assert solver.gradient(np.ones(len(MESH.points))).keys() == before.keys()


def test_the_example_lowers_the_temperature(tmp_path):
    done = python(
        ROOT / "examples/optimise_layout.py", "--cells", 16, "--steps", 15, "-o", tmp_path / "layout.png"
    )
    assert done.returncode == 0, done.stderr
    first, *_, last = (float(line.split()[-1]) for line in done.stdout.splitlines() if "mean" in line)
    assert last < 0.6 * first and (tmp_path / "layout.png").exists()


def test_a_wide_plate_keeps_its_numbering_unless_that_is_irregular():
    plate = minife.box_mesh(150, 150, 2)
    assert not is_badly_numbered(plate.cells, len(plate.points))
    assert is_badly_numbered(shuffled(plate).cells, len(plate.points))
