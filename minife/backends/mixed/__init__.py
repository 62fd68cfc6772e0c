"""The CPU and a device together. They leave the system on the host."""
