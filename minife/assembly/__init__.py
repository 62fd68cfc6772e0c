"""Host-side planning: the CSR pattern, cell order, partitions, and the NumPy reference."""
