"""Integrals over boundary faces, and matching a face set to the faces of cells."""

import numpy as np
from numpy.typing import NDArray

from minife.mesh import FACES, Mesh, group_faces

_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], float)
_FACTORS = (1 + _SIGNS * _SIGNS[:, None] / np.sqrt(3)) / 2  # [Gauss point, corner, axis]
_SHAPES = _FACTORS.prod(axis=2)
_DERIVATIVES = (_SIGNS / 2 * _FACTORS[..., ::-1]).transpose(0, 2, 1)


def face_masses(points: NDArray[np.float64], faces: NDArray[np.int32]) -> NDArray[np.float64]:
    """∫ NᵢNⱼ dA on each bilinear face, (k, 4, 4), by 2×2 Gauss quadrature."""
    tangents = _DERIVATIVES @ (points[faces] - points[faces[:, :1]])[:, None]
    areas = np.linalg.norm(np.cross(tangents[:, :, 0], tangents[:, :, 1]), axis=2)
    return (areas @ (_SHAPES[:, :, None] * _SHAPES[:, None, :]).reshape(4, 16)).reshape(-1, 4, 4)


def cell_faces(mesh: Mesh, faces: NDArray[np.int32]) -> tuple[NDArray[np.int32], int]:
    """Each of `faces` once, with its corners in a cell's order; and how many are the face of no cell."""
    used = np.zeros(len(mesh.points), bool)
    used[faces] = True
    candidates = mesh.cells[used[mesh.cells].sum(axis=1) >= 4][:, FACES].reshape(-1, 4)
    candidates = candidates[used[candidates].all(axis=1)]
    pool = np.concatenate([candidates, faces])
    order, repeats = group_faces(pool)
    first = order[~repeats]  # a candidate, where the group has one
    wanted = order[np.append(~repeats[1:], True)] >= len(candidates)
    return pool[first[wanted & (first < len(candidates))]], int((first >= len(candidates)).sum())


def last_of_each(faces: NDArray[np.int32]) -> NDArray[np.intp]:
    """Where each distinct face occurs for the last time."""
    order, repeats = group_faces(faces)
    return np.sort(order[np.append(~repeats[1:], True)]) if len(faces) else order
