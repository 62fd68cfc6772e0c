"""Gmsh's element type numbers."""

from minife.errors import InputError
from minife.io.draft import CellType

# By shape: its dimension, then the node count of each type number, the linear one first.
_SHAPES = {
    "point": (0, {15: 1}),
    "line": (1, {1: 2, 8: 3, 26: 4, 27: 5, 28: 6}),
    "triangle": (2, {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21}),
    "quadrilateral": (2, {3: 4, 10: 9, 16: 8, 36: 16, 37: 25, 38: 36, 39: 12, 40: 16, 41: 20}),
    "tetrahedron": (3, {4: 4, 11: 10, 29: 20, 30: 35, 31: 56, 137: 16}),
    "hexahedron": (3, {5: 8, 12: 27, 17: 20, 92: 64, 93: 125, 94: 216, 99: 32}),
    "wedge (prism)": (3, {6: 6, 13: 18, 18: 15, 90: 40, 91: 75}),
    "pyramid": (3, {7: 5, 14: 14, 19: 13, 118: 30, 119: 55}),
}
_TYPES = {
    number: CellType(shape if nodes == min(sizes.values()) else f"{nodes}-node {shape}", dimension, nodes)
    for shape, (dimension, sizes) in _SHAPES.items()
    for number, nodes in sizes.items()
}


def cell_type(number: int) -> CellType:
    if number not in _TYPES:
        raise InputError(f"only 8-node hexahedra are supported, but the mesh has Gmsh element type {number}")
    return _TYPES[number]
