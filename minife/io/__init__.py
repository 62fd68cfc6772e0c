"""Mesh readers, the case file, and result writers."""

from minife.io.formats import read_mesh

__all__ = ["read_mesh"]
