"""Where assembly and CG run: the CPU, a device, both, or many ranks."""
