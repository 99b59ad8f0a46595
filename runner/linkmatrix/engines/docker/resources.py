"""What a task's container is given: limits, network, GPUs and network adapters."""

from typing import Any

from docker.types import DeviceRequest, LogConfig, Ulimit

from linkmatrix.engines.docker.machine import GpuRoute, Machine
from linkmatrix.engines.task import Task

# Docker's own 64 MB is too little for the shared-memory transports of MPI and UCX.
SHARED_MEMORY = "2g"

# How Docker, Podman and NVIDIA's hook say that they know of no such device.
NO_SUCH_DEVICE = (
    "could not select device driver",
    "failed to discover GPU vendor",
    "unresolvable CDI devices",
    "error gathering device information",
    "nvml error: driver not loaded",
    "load library failed: libnvidia-ml",
)


def resources(task: Task, machine: Machine, route: GpuRoute) -> dict[str, Any]:
    memory = task.memory or machine.memory_cap
    # RoCE and rdma_cm find their addresses on the machine's own interfaces, never on a bridge.
    network = "host" if task.devices else machine.network
    options: dict[str, Any] = {
        "init": True,
        "log_config": LogConfig(type="none"),  # the output is read as it comes
        "network_mode": network if task.network else "none",
        "shm_size": SHARED_MEMORY,
        "mem_limit": memory,
        "memswap_limit": memory,
    }
    if task.cpus:
        options["nano_cpus"] = int(min(task.cpus, machine.cores) * 1e9)
    if task.gpus:
        options["device_requests"] = [_gpu_request(task.gpus, route)]
    if task.devices:
        options["devices"] = list(task.devices)
        options["ulimits"] = [Ulimit(name="memlock", soft=-1, hard=-1)]
    return options


def environment(task: Task, machine: Machine, route: GpuRoute) -> dict[str, str]:
    # NVIDIA's own images set this to `all`.
    unasked = machine.leaks_gpus and (not task.gpus or route == "cdi")
    return {"HOME": "/tmp", **task.env, **({"NVIDIA_VISIBLE_DEVICES": "void"} if unasked else {})}


def names_no_such_device(refusal: str, task: Task) -> bool:
    by_podman = (f"stat {device}: no such file" for device in task.devices)
    return any(sign in refusal for sign in (*NO_SUCH_DEVICE, *by_podman))


def _gpu_request(gpus: tuple[str, ...], route: GpuRoute) -> DeviceRequest:
    if route == "cdi":
        return DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={gpu}" for gpu in gpus])
    if gpus == ("all",):
        return DeviceRequest(capabilities=[["gpu"]], count=-1)
    return DeviceRequest(capabilities=[["gpu"]], device_ids=list(gpus))
