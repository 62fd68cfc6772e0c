"""Each backend's algebra, against NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from helpers import device_info, shuffled

import minife
from minife.backends import vectors
from minife.backends.algebra import Ratio, Sparse
from minife.backends.cpu.algebra import HostAlgebra
from minife.backends.device.algebra import DeviceAlgebra
from minife.backends.device.discovery import open_device
from minife.backends.packing import general_matrix, symmetric_matrix
from minife.linalg.cg import ConjugateGradients
from minife.linalg.jacobi import Jacobi

REAL = np.dtype(np.float64)


@pytest.fixture(params=["host", "cuda", "opencl", "opencl shaped for a GPU"])
def algebra(request):
    if request.param == "host":
        return HostAlgebra(REAL, 3)
    runtime = open_device(device_info(request.param.split()[0]).spec)
    if "GPU" in request.param:
        runtime.info = replace(runtime.info, is_cpu=False)
    return DeviceAlgebra(runtime, REAL)


def placed(algebra, matrix):
    return Sparse(*map(algebra.upload, (matrix.indptr, matrix.indices, matrix.data)))


def product(algebra, matrix, x):
    y = algebra.empty(matrix.rows)
    dot = float(matrix.multiply(algebra.upload(x), y))
    return algebra.download(y), dot


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 9), (1, 5, 2), (40, 30, 20), "shuffled"])
def test_the_symmetric_product_leaves_out_fixed_rows_and_ghosts(algebra, shape):
    mesh = shuffled(minife.box_mesh(9)) if shape == "shuffled" else minife.box_mesh(*shape, jitter=0.2)
    matrix, _ = minife.assemble(mesh, "simd").to_scipy()
    random, rows = np.random.default_rng(0), matrix.shape[0] - 2
    fixed, x = random.random(rows + 2) < 0.1, random.standard_normal(rows)
    y, dot = product(
        algebra, symmetric_matrix(algebra, placed(algebra, matrix), rows, algebra.upload(fixed)), x
    )
    expected = ~fixed[:rows] * (matrix[:rows, :rows] @ (x * ~fixed[:rows]))
    np.testing.assert_allclose(y, expected, atol=1e-12)
    assert dot == pytest.approx(x @ expected)


@pytest.mark.parametrize("shape", [(700, 31), (31, 700)])
def test_a_rectangular_product(algebra, shape):
    matrix = scipy.sparse.csr_array(np.random.default_rng(0).poisson(0.1, shape) * 1.5)
    x = np.arange(shape[1], dtype=float)
    np.testing.assert_allclose(
        product(algebra, general_matrix(algebra, placed(algebra, matrix), *shape), x)[0], matrix @ x
    )


@pytest.mark.parametrize("rows", [255, 256, 257, 9001])
def test_a_product_with_rows_of_very_different_lengths(algebra, rows):
    random = np.random.default_rng(rows)
    fill = random.choice([0, 0.002, 0.05, 0.5, 1], (rows, 1), p=[0.3, 0.4, 0.2, 0.05, 0.05])
    matrix = scipy.sparse.csr_array((random.random((rows, 600)) < fill) * random.standard_normal((rows, 600)))
    x = random.standard_normal(600)
    y, _ = product(algebra, general_matrix(algebra, placed(algebra, matrix), rows, 600), x)
    np.testing.assert_allclose(y, matrix @ x, atol=1e-12)


@pytest.mark.parametrize("shape", [(70_000, 70_000), (900, 200_000), (200_000, 66_000)])
def test_a_product_with_more_columns_than_16_bits_can_count(algebra, shape):
    random = np.random.default_rng(0)
    places = tuple(random.integers(size, size=400_000, dtype=np.int32) for size in shape)
    matrix, x = scipy.sparse.csr_array((random.random(400_000), places), shape), random.random(shape[1])
    packed = general_matrix(algebra, placed(algebra, matrix), *shape)
    np.testing.assert_allclose(product(algebra, packed, x)[0], matrix @ x)


def test_recorded_work_runs_when_it_is_replayed_and_spares_later_sums(algebra):
    matrix = symmetric_matrix(algebra, placed(algebra, scipy.sparse.csr_array(2 * np.eye(50))), 50)
    x, y, twos = algebra.upload(np.ones(50)), algebra.empty(50), algebra.upload(np.full(50, 2.0))

    def triple():
        matrix.multiply(x, y)
        algebra.run(vectors.add_scaled, 50, 1.0, y, x)

    replay = algebra.recorded(triple)
    assert algebra.download(x).tolist() == [1] * 50
    for _ in range(20):
        (total,) = algebra.run(vectors.total, 50, twos)
        replay()
        assert float(total) == 100
    assert algebra.download(x).tolist() == [3**20] * 50


@pytest.mark.parametrize("size", [0, 1, 33, 200_001])
def test_sums(algebra, size):
    counts = np.random.default_rng(0).integers(2**30, size=size, dtype=np.int32)
    sums, last = algebra.prefix_sums(algebra.upload(counts))
    assert algebra.download(sums).tolist() == [0, *np.cumsum(counts, dtype=np.int64)] and last == counts.sum(
        dtype=np.int64
    )
    x, y = algebra.upload(counts / 2**30), algebra.zeros(size)
    (total,) = algebra.run(vectors.total, size, x)
    algebra.run(vectors.add_scaled, size, Ratio(1.0, total), x, y)  # before the sum has been read
    assert float(total) == pytest.approx(last / 2**30) and algebra.download(y).sum() == pytest.approx(
        min(size, 1)
    )


@pytest.mark.parametrize("size", [1, 2, 1000, 4097])
def test_a_devices_sort_is_stable(algebra, size):
    if not isinstance(algebra, DeviceAlgebra):
        pytest.skip("the host sorts with NumPy")
    keys = np.random.default_rng(0).integers(50, size=size).astype(np.uint64) << np.uint64(58)
    assert np.array_equal(
        algebra.download(algebra.stable_order(algebra.upload(keys))), np.argsort(keys, kind="stable")
    )


def test_cg_goes_on_from_where_it_stopped(algebra):
    matrix = scipy.sparse.csr_array(
        scipy.sparse.diags_array([-1.0, 2.1, -1.0], offsets=[-1, 0, 1], shape=(300, 300))
    )
    packed, b = symmetric_matrix(algebra, placed(algebra, matrix), 300), np.sin(np.arange(300.0) ** 2)
    histories = []
    for tolerances in ([1e-10], [1e-2, 1e-5, 1e-10]):
        cg = ConjugateGradients(algebra, packed, Jacobi(algebra, 300, packed.diagonal))
        cg.start(algebra.upload(b))
        assert all(cg.iterate(tolerance, 500) for tolerance in tolerances)
        np.testing.assert_allclose(matrix @ algebra.download(cg.x), b, atol=1e-9)
        histories.append(cg.residuals)
    np.testing.assert_allclose(*histories, rtol=1e-6)


def test_cg_stops_at_a_matrix_that_is_not_positive(algebra):
    cg = ConjugateGradients(
        algebra, symmetric_matrix(algebra, placed(algebra, scipy.sparse.csr_array(-np.eye(4))), 4)
    )
    cg.start(algebra.upload(np.ones(4)))
    assert not cg.iterate(1e-8, 50) and cg.broke_down and cg.iterations == 0
