"""Write the meshes of the examples: `python examples/make_meshes.py [FOLDER]`."""

import sys
from pathlib import Path

import numpy as np

import minife


def joined(values, separator=" "):
    return separator.join(f"{value:.12g}" for value in values)


def wall():
    """Gmsh 2.2: 0.2 m of brick, then 0.1 m of foam."""
    box = minife.box_mesh(6, 3, 3)
    in_foam = box.points[box.cells, 0].mean(axis=1) > 2 / 3
    elements = [(3, 1, face) for face in box.face_sets["xmin"]] + [
        (3, 2, face) for face in box.face_sets["xmax"]
    ]
    elements += [(5, 4 if foam else 3, cell) for cell, foam in zip(box.cells, in_foam, strict=True)]
    yield from ("$MeshFormat", "2.2 0 8", "$EndMeshFormat", "$PhysicalNames", "4")
    yield from ('2 1 "inside"', '2 2 "outside"', '3 3 "brick"', '3 4 "foam"', "$EndPhysicalNames")
    yield from ("$Nodes", str(len(box.points)))
    yield from (joined([number, *point]) for number, point in enumerate(box.points * [0.3, 1, 1], 1))
    yield from ("$EndNodes", "$Elements", str(len(elements)))
    for number, (kind, group, nodes) in enumerate(elements, 1):
        yield joined([number, kind, 2, group, group, *(nodes + 1)])
    yield "$EndElements"


def pipe():
    """Abaqus: a quarter of a pipe 0.1 m long, with radii of 0.05 m and 0.1 m."""
    across, around = 8, 16
    box = minife.box_mesh(across, around, 1)
    radius, angle = 0.05 * (1 + box.points[:, 0]), np.pi / 2 * box.points[:, 1]
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), 0.1 * box.points[:, 2]]).round(
        12
    )
    yield from ("*Part, name=Pipe", "*Node")
    yield from (joined([number, *point], ", ") for number, point in enumerate(points, 1))
    yield "*Element, type=DC3D8, elset=steel"
    yield from (joined([number, *cell], ", ") for number, cell in enumerate(box.cells + 1, 1))
    yield from ("*End Part", "*Assembly, name=Assembly", "*Instance, name=Pipe-1, part=Pipe", "*End Instance")
    for name, first, side in (("bore", 1, "S6"), ("skin", across, "S4")):
        yield f"*Elset, elset={name}_cells, instance=Pipe-1, generate"
        yield f"{first}, {first + across * (around - 1)}, {across}"
        yield from (f"*Surface, type=ELEMENT, name={name}", f"{name}_cells, {side}")
    yield "*End Assembly"


def heat_sink():
    """Medit: a 40 mm plate with four fins (reference 1), on a 20 mm chip (2). Air (3) cools the metal."""
    box = minife.box_mesh(16, 4, 8)
    i, j, k = (box.points[box.cells].mean(axis=1) * [16, 4, 8]).astype(int).T
    is_chip = (k == 0) & (i >= 4) & (i < 12) & (j >= 1) & (j < 3)
    kept = is_chip | (k == 1) | ((k > 1) & (i % 5 == 0))
    used, cells = np.unique(box.cells[kept], return_inverse=True)
    mesh = minife.Mesh(box.points[used] * [0.04, 0.04, 0.024], cells.reshape(-1, 8))
    faces = mesh.face_sets["exterior"]
    faces = faces[mesh.points[faces, 2].mean(axis=1) > 0.004]
    yield from ("MeshVersionFormatted 2", "Dimension 3", "Vertices", str(len(mesh.points)))
    yield from (joined([*point, 0]) for point in mesh.points)
    yield from ("Quadrilaterals", str(len(faces)), *(joined([*face, 3]) for face in faces + 1))
    yield from ("Hexahedra", str(len(mesh.cells)))
    yield from (joined([*cell, 1 + chip]) for cell, chip in zip(mesh.cells + 1, is_chip[kept], strict=True))
    yield "End"


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for name, lines in (("wall.msh", wall()), ("pipe.inp", pipe()), ("heat_sink.mesh", heat_sink())):
        (folder / name).write_text("\n".join(lines) + "\n", newline="\n")
