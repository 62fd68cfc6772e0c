"""Time `read_mesh` beside meshio, at two sizes: `python -m bench.read_mesh [--cells N]`.

The ratio is meshio's time over ours. Growth is linear when the time per cell is the same at both sizes.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import meshio
import netCDF4
import numpy as np

import minife


def write_rows(file, pattern, *columns):
    rows = np.column_stack(columns)
    for chunk in np.array_split(rows, len(rows) // 50_000 + 1):
        file.write((pattern * len(chunk) % tuple(chunk.ravel().tolist())).encode())


def numbers(rows):
    return np.arange(1, len(rows) + 1)


def write_gmsh_41(path, mesh):
    nodes, cells = len(mesh.points), len(mesh.cells)
    with path.open("wb") as file:
        file.write(b"$MeshFormat\n4.1 0 8\n$EndMeshFormat\n")
        file.write(b"$Entities\n0 0 0 1\n1 0 0 0 1 1 1 1 1 0\n$EndEntities\n")
        file.write(f"$Nodes\n1 {nodes} 1 {nodes}\n3 1 0 {nodes}\n".encode())
        write_rows(file, "%d\n", numbers(mesh.points))
        write_rows(file, "%.17g %.17g %.17g\n", mesh.points)
        file.write(f"$EndNodes\n$Elements\n1 {cells} 1 {cells}\n3 1 5 {cells}\n".encode())
        write_rows(file, "%d" + " %d" * 8 + "\n", numbers(mesh.cells), mesh.cells + 1)
        file.write(b"$EndElements\n")


def write_gmsh_22(path, mesh):
    with path.open("wb") as file:
        file.write(f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{len(mesh.points)}\n".encode())
        write_rows(file, "%d %.17g %.17g %.17g\n", numbers(mesh.points), mesh.points)
        file.write(f"$EndNodes\n$Elements\n{len(mesh.cells)}\n".encode())
        write_rows(file, "%d 5 2 1 1" + " %d" * 8 + "\n", numbers(mesh.cells), mesh.cells + 1)
        file.write(b"$EndElements\n")


def write_abaqus(path, mesh):
    with path.open("wb") as file:
        file.write(b"*NODE\n")
        write_rows(file, "%d, %.17g, %.17g, %.17g\n", numbers(mesh.points), mesh.points)
        file.write(b"*ELEMENT, TYPE=C3D8, ELSET=solid\n")
        write_rows(file, "%d" + ", %d" * 8 + "\n", numbers(mesh.cells), mesh.cells + 1)


def write_exodus_classic(path, mesh):
    sizes = {"num_dim": 3, "num_nodes": len(mesh.points), "num_elem": len(mesh.cells), "num_el_blk": 1}
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
        for name, size in (sizes | {"num_el_in_blk1": len(mesh.cells), "num_nod_per_el1": 8}).items():
            file.createDimension(name, size)
        file.createVariable("eb_prop1", "i4", "num_el_blk")[:] = 1
        for axis, name in enumerate("xyz"):
            file.createVariable(f"coord{name}", "f8", "num_nodes")[:] = mesh.points[:, axis]
        cells = file.createVariable("connect1", "i4", ("num_el_in_blk1", "num_nod_per_el1"))
        cells.elem_type = "HEX8"
        cells[:] = mesh.cells + 1


def with_meshio(file_format, **options):
    def write(path, mesh):
        tags = {name: [np.ones(len(mesh.cells), np.int32)] for name in ("gmsh:physical", "gmsh:geometrical")}
        data = meshio.Mesh(mesh.points, [("hexahedron", mesh.cells)], cell_data=tags)
        meshio.write(path, data, file_format, **options)

    return write


# Label: the suffix, meshio's name for the format, and the writer.
FORMATS = {
    "Gmsh 4.1 ASCII": (".msh", "gmsh", write_gmsh_41),
    "Gmsh 4.1 binary": (".msh", "gmsh", with_meshio("gmsh", binary=True)),
    "Gmsh 2.2 ASCII": (".msh", "gmsh", write_gmsh_22),
    "Gmsh 2.2 binary": (".msh", "gmsh", with_meshio("gmsh22", binary=True)),
    "Abaqus": (".inp", "abaqus", write_abaqus),
    "Exodus classic": (".e", "exodus", write_exodus_classic),
    "Exodus netCDF-4": (".e", "exodus", with_meshio("exodus")),
}


def ours(path, _):
    mesh = minife.read_mesh(path)
    return mesh.points, mesh.cells


def peer(path, file_format):
    mesh = meshio.read(path, file_format)
    return mesh.points, mesh.cells[0].data


def median_seconds(path, file_format, mesh, repeat):
    """The readers take turns. The first round warms them up, and every result is checked."""
    seconds = {ours: [], peer: []}
    for _ in range(1 + repeat):
        for read, times in seconds.items():
            start = time.perf_counter()
            points, cells = read(path, file_format)
            times.append(time.perf_counter() - start)
            if not (np.array_equal(points, mesh.points) and np.array_equal(cells, mesh.cells)):
                raise SystemExit(f"{read.__name__} misread {path.name}")
    return [statistics.median(times[1:]) for times in seconds.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cells", type=int, default=1_000_000, help="the larger size; the other is a quarter"
    )
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--only", default="", help="time only the formats whose label holds this text")
    args = parser.parse_args()
    meshes = [minife.box_mesh(max(1, round((args.cells / share) ** (1 / 3))), jitter=0.2) for share in (4, 1)]
    print(
        f"{'format':<16} {'cells':>9} {'MB':>6} {'minife s':>9} {'meshio s':>9} {'ratio':>6} {'ns/cell':>8}"
    )
    with tempfile.TemporaryDirectory() as folder:
        for label, (suffix, file_format, write) in FORMATS.items():
            for mesh in meshes if args.only.lower() in label.lower() else []:
                path, cells = Path(folder) / f"mesh{suffix}", len(mesh.cells)
                write(path, mesh)
                mine, theirs = median_seconds(path, file_format, mesh, args.repeat)
                print(
                    f"{label:<16} {cells:>9} {path.stat().st_size / 1e6:>6.1f} {mine:>9.3f} {theirs:>9.3f} "
                    f"{theirs / mine:>6.2f} {1e9 * mine / cells:>8.0f}",
                    flush=True,
                )
                path.unlink()


if __name__ == "__main__":
    main()
