"""Medit meshes, ASCII and binary. Reference numbers are the sets."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from minife.errors import InputError
from minife.io import text
from minife.io.cursor import BinaryCursor, TextCursor
from minife.io.draft import HEXAHEDRON, CellType, Draft
from minife.io.numbering import by_label, positions
from minife.io.text import Array

Table = tuple[str, Array, Array]  # a keyword, its coordinates or nodes, and their references

_TYPES = {
    "edges": CellType("line", 1, 2),
    "triangles": CellType("triangle", 2, 3),
    "quadrilaterals": CellType("quadrilateral", 2, 4),
    "tetrahedra": CellType("tetrahedron", 3, 4),
    "prisms": CellType("wedge (prism)", 3, 6),
    "pyramids": CellType("pyramid", 3, 5),
    "hexahedra": HEXAHEDRON,
    "tetrahedrap2": CellType("10-node tetrahedron", 3, 10),
    "hexahedraq2": CellType("27-node hexahedron", 3, 27),
}
_SPELLINGS = {"quads": "quadrilaterals", "hexaedra": "hexahedra", "pentahedra": "prisms"}
_CODES = {4: "vertices", 5: "edges", 6: "triangles", 7: "quadrilaterals", 8: "tetrahedra", 9: "prisms"}
_CODES |= {10: "hexahedra", 30: "tetrahedrap2", 33: "hexahedraq2", 49: "pyramids"}
_DIMENSION_CODE, _END_CODE = 3, 54
_HINTS = ("meshversion", "corners", "ridges", "required", "normal", "tangent")  # for remeshers
_SOLIDS = ("tetrahedra", "hexahedra", "prisms", "pyramids", "polyhedra")
_KEYWORD = re.compile(rb"[A-Za-z](?<!\S.)(?<![nNiI](?=(?i:an|nf)\b))\w*")


def read(path: Path, draft: Draft) -> None:
    data = text.load(path)
    tables: dict[str, tuple[Array, Array]] = {}
    for keyword, values, references in (_binary if b"\0" in data[:4] else _ascii)(data, draft):
        if keyword in tables:
            raise InputError(f"the file has two lists of {keyword}")
        tables[keyword] = values, references
    if "vertices" not in tables:
        raise InputError("the file has no Vertices")
    draft.points, references = tables.pop("vertices")
    draft.node_numbers = np.arange(1, len(draft.points) + 1)
    for label, members in by_label(references):
        if label:
            draft.add_set("node", str(label), members)
    for keyword, (nodes, references) in tables.items():
        kind = _TYPES[keyword]
        groups = {str(label): rows for label, rows in by_label(references) if label or kind.dimension > 1}
        indices = positions(nodes, 1, len(draft.points), f"a {kind.name}", "node")
        draft.add_cells(kind, indices, np.arange(1, len(nodes) + 1), groups)


def _require_three(dimension: int) -> None:
    if dimension != 3:
        raise InputError(f"the mesh has {dimension} dimensions; only hexahedra are supported")


def _ascii(data: bytes, draft: Draft) -> Iterator[Table]:
    data = text.without_trailing_commas(re.sub(rb"#.*", b"", data))
    keywords = list(_KEYWORD.finditer(data))
    for match, end in zip(keywords, [*(later.start() for later in keywords[1:]), len(data)], strict=False):
        what, body = match[0].decode()[:40], data[match.end() : end]
        keyword = _SPELLINGS.get(what.lower(), what.lower())
        if keyword == "end":
            return
        if keyword == "dimension":
            _require_three(text.integer(body, what))
        elif keyword == "vertices" or keyword in _TYPES:
            is_points = keyword == "vertices"
            cursor = TextCursor((text.reals if is_points else text.integers)(body, what), what)
            width = 1 + (3 if is_points else _TYPES[keyword].nodes)
            table = cursor.take("f8", int(cursor.take("i8", 1)[0]) * width).reshape(-1, width)
            cursor.require_end()
            yield keyword, table[:, :-1], text.whole(table[:, -1], what)
        elif keyword.startswith(_SOLIDS):
            draft.refuse(what, text.integer(b"".join(body.split(None, 1)[:1]), f"the count of {what}"))
        elif not keyword.startswith(_HINTS):
            draft.note(f"the section {what!r} is not read")
    draft.note("the file has no End; check that it was not cut short")


def _binary(data: bytes, draft: Draft) -> Iterator[Table]:
    cursor = BinaryCursor(data, 4, "<" if data[0] else ">", "the Medit header")
    version = int(cursor.take("i4", 1)[0])
    if not 1 <= version <= 4:
        raise InputError(f"binary Medit version {version} is not supported")
    real, whole, offset = (
        "f8" if version > 1 else "f4",
        "i8" if version > 3 else "i4",
        "i8" if version > 2 else "i4",
    )
    while (code := int(cursor.take("i4", 1)[0])) != _END_CODE:
        following = int(cursor.take(offset, 1)[0])
        if code == _DIMENSION_CODE:
            _require_three(int(cursor.take("i4", 1)[0]))
        elif keyword := _CODES.get(code):
            cursor.what = f"the list of {keyword}"
            values = (real, 3) if keyword == "vertices" else (whole, _TYPES[keyword].nodes)
            table = cursor.take([("values", *values), ("reference", whole)], int(cursor.take(whole, 1)[0]))
            yield keyword, table["values"], table["reference"]
        elif following < cursor.position:
            raise InputError(f"the section with keyword code {code} is damaged")
        else:
            draft.note(f"the section with keyword code {code} is not read")
            cursor.position = following
