"""Steady heat conduction on a mesh: materials and boundary conditions, by set name."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minife.assembly.faces import cell_faces, face_masses, last_of_each
from minife.coefficients import conductivity_of, finite_number, source_of
from minife.errors import InputError, MinifeWarning, unknown
from minife.mesh import BUILT_IN_FACE_SETS, Mesh, real_array
from minife.quality import bodies


class Surface(NamedTuple):
    """Faces through which `flux + h * (ambient - u)` flows inward per unit area."""

    name: str
    faces: NDArray[np.int32]
    masses: NDArray[np.float64]
    flux: float
    h: float
    ambient: float

    def heat_flow(self, excess: NDArray[np.float64], base: float) -> float:
        """With u given as its excess over `base`, which keeps small differences exact."""
        density = self.flux + self.h * (self.ambient - base - excess[self.faces])
        return float((self.masses.sum(axis=2) * density).sum())


class Problem:
    """−∇·(k∇u) = q. Boundaries that no entry names are insulated.

    `temperature` maps a face or node set to a number or a function of (n, 3) points, `flux` a face set
    to the flux inward, and `convection` a face set to (h, ambient). In each, the later entry wins.
    """

    def __init__(
        self,
        mesh: Mesh,
        conductivity: Any = 1.0,
        source: Any = 0.0,
        temperature: Mapping[str, Any] | None = None,
        flux: Mapping[str, float] | None = None,
        convection: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        if not isinstance(mesh, Mesh):
            raise InputError(f"mesh must be a minife.Mesh, not {type(mesh).__name__}")
        self.mesh = mesh
        self._conductivity, self._source = conductivity_of(mesh, conductivity), source_of(mesh, source)
        self._materials = [str(name) for name in conductivity] if isinstance(conductivity, Mapping) else None

        self._fixed_names: list[str] = []
        self._fixed_by = np.full(len(mesh.points), -1, np.int32)  # the entry that holds each node
        self._temperatures = np.zeros(len(mesh.points))
        for name, value in _entries("temperature", temperature):
            nodes = _nodes(mesh, name)
            self._temperatures[nodes] = _temperatures(name, value, mesh.points[nodes])
            self._fixed_by[nodes] = len(self._fixed_names)
            self._fixed_names.append(name)

        fluxes = {
            name: (finite_number(f"the flux on {name!r}", q), 0.0, 0.0) for name, q in _entries("flux", flux)
        }
        films = {name: (0.0, *_film(name, pair)) for name, pair in _entries("convection", convection)}
        self._surfaces = [*_surfaces(mesh, fluxes), *_surfaces(mesh, films)]
        self._used = self._require_anchored_bodies()
        self._fixed_by[~self._used] = -1

    def _require_anchored_bodies(self) -> NDArray[np.bool_]:
        count, body_of = bodies(self.mesh)
        anchored = np.zeros(count + 1, bool)  # the last entry takes the unused points
        anchored[body_of[self._fixed_by >= 0]] = True
        for surface in self._surfaces:
            anchored[body_of[surface.faces]] |= surface.h > 0
        if not anchored[:count].all():
            cells = np.flatnonzero(body_of[self.mesh.cells[:, 0]] == np.argmin(anchored))
            which = "the body"
            if count > 1:
                first = self.mesh.cell_number(cells[0])
                which = f"one of the {count} separate bodies ({len(cells)} cells, from cell {first})"
            raise InputError(
                f"{which} has neither a fixed temperature nor convection, so its temperature is undetermined"
            )
        return np.asarray(body_of >= 0)


def _entries(kind: str, entries: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    if entries is not None and not isinstance(entries, Mapping):
        raise InputError(f"{kind} must map set names to values, such as {{'xmin': ...}}, not be {entries!r}")
    return [(str(name), value) for name, value in (entries or {}).items()]


def _find(mesh: Mesh, name: str) -> tuple[NDArray[np.int32] | None, NDArray[np.int32] | None]:
    """The face set and the node set of that name. A `face:` or `node:` prefix picks one."""
    named = set(mesh.face_sets)
    faces = mesh.face_sets[name] if name in named else None
    nodes = mesh.node_sets.get(name)
    kind, _, rest = name.partition(":")
    if faces is None and nodes is None:
        if name in BUILT_IN_FACE_SETS:
            faces = mesh.face_sets[name]
        elif kind == "face" and rest in mesh.face_sets:
            faces = mesh.face_sets[rest]
        elif kind == "node" and rest in mesh.node_sets:
            nodes = mesh.node_sets[rest]
        else:
            valid = dict.fromkeys([*mesh.face_sets, *mesh.node_sets, *BUILT_IN_FACE_SETS])
            if name in mesh.cell_sets:
                raise InputError(f"{name!r} is a cell set, not a boundary. Valid: {', '.join(valid)}")
            raise unknown("boundary set", name, valid)
    if not any(members is not None and members.size for members in (faces, nodes)):
        raise InputError(f"the set {name!r} is empty on this mesh, so its condition would do nothing")
    return faces, nodes


def _nodes(mesh: Mesh, name: str) -> NDArray[np.int32]:
    choices = [np.unique(members) for members in _find(mesh, name) if members is not None]
    if not np.array_equal(choices[0], choices[-1]):
        raise InputError(
            f"{name!r} is both a face set and a different node set; write face:{name} or node:{name}"
        )
    return choices[0]


def _faces(mesh: Mesh, name: str) -> NDArray[np.int32]:
    faces, nodes = _find(mesh, name)
    if faces is None and nodes is not None:
        exterior = mesh.face_sets.exterior
        faces = exterior[np.isin(exterior, nodes).all(axis=1)]
        if not len(faces):
            raise InputError(
                f"the node set {name!r} spans no exterior face, so it can take no flux or convection"
            )
        notice = (
            f"{name!r} is a node set; its condition goes on the {len(faces)} exterior faces that it spans"
        )
        warnings.warn(notice, MinifeWarning, stacklevel=2)
        return faces
    matched, strays = cell_faces(mesh, np.asarray(faces))
    if strays or not len(matched):
        raise InputError(
            f"the face set {name!r} " + (f"holds {strays} faces of no cell" if strays else "is empty")
        )
    return matched


def _surfaces(mesh: Mesh, entries: dict[str, tuple[float, float, float]]) -> list[Surface]:
    if not entries:
        return []
    sets = [_faces(mesh, name) for name in entries]
    faces, entry = np.concatenate(sets), np.repeat(np.arange(len(sets)), [len(faces) for faces in sets])
    winners = last_of_each(faces)
    kept = [faces[winners[entry[winners] == n]] for n in range(len(sets))]
    return [
        Surface(name, own, face_masses(mesh.points, own), *values)
        for (name, values), own in zip(entries.items(), kept, strict=True)
    ]


def _temperatures(name: str, value: Any, points: NDArray[np.float64]) -> Any:
    label = f"the temperature on {name!r}"
    if not callable(value):
        return finite_number(label, value)
    values = real_array(value(points), label)
    if values.shape not in ((), (len(points),)) or not np.isfinite(values).all():
        raise InputError(
            f"the function for {label} must give one finite number for each of its {len(points)} points"
        )
    return values


def _film(name: str, pair: Any) -> tuple[float, float]:
    values = real_array(pair, f"the convection on {name!r}")
    if values.shape != (2,) or not np.isfinite(values).all() or values[0] < 0:
        raise InputError(f"the convection on {name!r} must be (h, ambient) with h at least 0, not {pair!r}")
    return float(values[0]), float(values[1])
