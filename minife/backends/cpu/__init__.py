"""The CPU backends, compiled by numba."""
