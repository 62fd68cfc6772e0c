"""Steps in time: accuracy, order, energy and sudden loads."""

import gc
import tracemalloc

import numpy as np
import pytest
from cell_samples import sample_mesh, with_middle_nodes

import minife
from minife import InputError, Mesh, OfTime, Problem, Table, evolve

BOX = minife.box_mesh(4, jitter=0.2)


def quadratic_bar(cells, length):
    box = minife.box_mesh(cells, 1, 1)
    return Mesh(
        *with_middle_nodes(box.points * [length, length / cells, length / cells], [box.cells], ["hex20"])
    )


def last(problem, until, **options):
    *_, result = evolve(problem, until, **{"backend": "simd", **options})
    return result


def test_nafems_t3():
    held = {"xmin": 0, "xmax": OfTime(lambda _, time: 100 * np.sin(np.pi * time / 40))}
    problem = Problem(quadratic_bar(40, 0.1), 35, temperature=held, capacity=440.5 * 7200, initial=0)
    assert last(problem, 32).probe([0.08, 0, 0]) == pytest.approx(36.6031, abs=2e-3)


def test_results_come_at_the_times_asked_for(family):
    problem = Problem(BOX, 1, 6.0, capacity=2.0, initial=lambda at: 20 + 0 * at[:, 0])
    results = list(evolve(problem, 0.35, 0.1, **family))
    assert [result.time for result in results] == pytest.approx([0.1, 0.2, 0.3, 0.35])
    for result in results:
        np.testing.assert_allclose(result.u, 20 + 3 * result.time, atol=1e-7)
        assert result.stored_heat == pytest.approx(6) and abs(result.balance) < 1e-6


def test_fixed_steps_are_of_second_order():
    problem = Problem(
        BOX,
        0.1,
        OfTime(lambda at, time: np.cos(3 * time) * at[:, 0]),
        convection={"xmin": (2, 1)},
        capacity=1,
        initial=1,
    )
    coarse, fine, finest = (last(problem, 1.0, step=step) for step in (0.025, 0.0125, 0.00625))
    assert finest.steps == 160
    assert np.abs(coarse.u - fine.u).max() / np.abs(fine.u - finest.u).max() == pytest.approx(4, rel=0.15)


def test_one_long_step_reaches_the_steady_state():
    problem = Problem(BOX, temperature={"xmin": 100, "xmax": 0}, capacity=1, initial=20)
    np.testing.assert_allclose(last(problem, 1e7, step=1e7).u, 100 - 100 * BOX.points[:, 0], atol=1e-3)


def test_a_sudden_change_at_the_boundary():
    mesh, terms = quadratic_bar(40, 1.0), np.arange(1, 200, 2) * np.pi / 2
    result = last(Problem(mesh, temperature={"xmin": 1}, capacity=1, initial=0), 0.05)
    exact = 1 - np.sin(mesh.points[:, :1] * terms) @ (2 / terms * np.exp(-(terms**2) * 0.05))
    np.testing.assert_allclose(result.u, exact, atol=1e-4)
    assert result.heat_flow["xmin"] * 40**2 == pytest.approx(2 * np.exp(-(terms**2) * 0.05).sum(), rel=1e-3)


@pytest.mark.parametrize("step", [None, 30.0])
def test_a_short_pulse_is_not_missed(step):
    pulse = Table(time=[41, 41.001, 41.003], values=[0, 1e4, 0])
    result = last(
        Problem(sample_mesh("mixed"), 0.05, power={"xmin": pulse}, capacity=3, initial=20), 1000, step=step
    )
    np.testing.assert_allclose(result.u, 25, atol=2e-4)


def test_energy_is_conserved_with_a_capacity_that_peaks(family):
    capacity = Table(temperature=[20, 24, 25, 26], values=[1, 2, 30, 2])
    problem = Problem(
        BOX,
        Table(temperature=[20, 30], values=[1, 3]),
        flux={"xmin": Table(time=[0, 2], values=[50, 0])},
        capacity=capacity,
        initial=20,
    )
    np.testing.assert_allclose(last(problem, 60, step=0.5, **family).u, 26 + (50 - 6 - 32) / 2, atol=1e-4)


def test_float32_comes_to_rest():
    problem = Problem(BOX, temperature={"xmin": 1, "xmax": 0}, capacity=1, initial=0)
    np.testing.assert_allclose(
        last(problem, 5, dtype="float32", rtol=1e-5).u, 1 - BOX.points[:, 0], atol=1e-3
    )


def test_a_body_cools_by_radiation():
    problem = Problem(BOX, 1e9, radiation={"exterior": (0.8, 0)}, absolute_zero=0, capacity=1e5, initial=1500)
    for result in evolve(problem, 3000, 1000, backend="simd"):
        exact = (1500.0**-3 + 3 * 0.8 * 6 * 5.670374419e-8 * result.time / 1e5) ** (-1 / 3)
        np.testing.assert_allclose(result.u, exact, rtol=1e-3)


def test_memory_stays_flat_and_rest_is_cheap():
    problem = Problem(
        minife.box_mesh(6), convection={"xmin": (5, Table(time=[0, 1], values=[0, 9]))}, capacity=1, initial=0
    )
    sizes, iterations = [], []
    for count, result in enumerate(evolve(problem, 60, 0.1, 0.1, "simd")):
        if count == 100:
            tracemalloc.start()
        if count in (200, 599):
            gc.collect()  # it also empties Python's lists of spare tuples, which fill slowly
            sizes.append(tracemalloc.get_traced_memory()[0])
            iterations.append(result.iterations)
    tracemalloc.stop()
    assert sizes[1] < sizes[0] + 100_000 and iterations[1] <= 2
    np.testing.assert_allclose(result.u, 9, atol=1e-6)


@pytest.mark.parametrize(
    ("physics", "arguments", "message"),
    [
        ({"initial": 0}, {}, "needs a capacity"),
        ({"capacity": 1}, {}, "needs an initial temperature"),
        ({"capacity": 1, "initial": 0}, {"until": -1}, "until must be positive"),
        ({"capacity": 1, "initial": 0}, {"every": 0}, "every must be positive"),
        ({"capacity": 1, "initial": 0}, {"step": float("nan")}, "step must be finite"),
    ],
)
def test_bad_input_is_refused_at_once(physics, arguments, message):
    with pytest.raises(InputError, match=message):
        evolve(Problem(BOX, temperature={"xmin": 0}, **physics), **{"until": 1, **arguments})
