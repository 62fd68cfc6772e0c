"""Small workloads that tell a device's latency, bandwidth and arithmetic apart. See docs/devices.md."""
