"""CUDA and OpenCL: one kernel source, two runtimes."""
