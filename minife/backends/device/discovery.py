"""Find the devices, and open the one that was asked for."""

from minife.backends.device import cuda, opencl
from minife.backends.device.runtime import DeviceInfo, Runtime
from minife.backends.options import require_device_spec
from minife.errors import BackendUnavailable
from minife.timing import phase

DIALECTS = {"cuda": cuda.devices, "opencl": opencl.devices}


def _eligible(dialect: str) -> list[DeviceInfo]:
    """What may be chosen unasked: the GPUs if there are any, and never the Oclgrind simulator."""
    real = [info for info in DIALECTS[dialect]() if "Oclgrind" not in info.driver]
    if not real:
        raise BackendUnavailable(
            'OpenCL has only the Oclgrind simulator; add a device: pip install ".[pocl]"'
        )
    return [info for info in real if info.is_gpu] or real


def find_device(spec: str | None = None, local_rank: int = 0) -> DeviceInfo:
    """The device that `spec` names. Where it leaves a choice, ranks on one machine take turns."""
    if spec is None:
        reasons = []
        for dialect in DIALECTS:
            try:
                return find_device(dialect, local_rank)
            except BackendUnavailable as error:
                reasons.append(str(error))
        raise BackendUnavailable(f"no device is available. {'. '.join(reasons)}")
    require_device_spec(spec)
    if spec in DIALECTS:
        choices = _eligible(spec)
        return choices[local_rank % len(choices)]
    present = DIALECTS[spec.partition(":")[0]]()
    for info in present:
        if info.spec == spec:
            return info
    raise BackendUnavailable(f"there is no device {spec}; found {', '.join(map(str, present))}")


def open_device(spec: str | None = None, local_rank: int = 0, index: int | None = None) -> Runtime:
    with phase("compile"):
        info = find_device(spec, local_rank)
        if index is not None:
            choices = _eligible(info.spec.partition(":")[0])
            if index >= len(choices):
                raise BackendUnavailable(
                    f"there is no device number {index}; found {', '.join(map(str, choices))}"
                )
            info = choices[index]
        return cuda.CudaRuntime(info) if info.spec.startswith("cuda") else opencl.OpenCLRuntime(info)
