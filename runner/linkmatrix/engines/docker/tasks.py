"""Runs one task in a container."""

from contextlib import closing, suppress
from threading import Event
from typing import Any

from docker.errors import APIError
from docker.types import DeviceRequest, LogConfig, Mount, Ulimit

from linkmatrix.engines.docker import transfer
from linkmatrix.engines.docker.client import FAULTS
from linkmatrix.engines.docker.containers import Containers
from linkmatrix.engines.docker.machine import Machine
from linkmatrix.engines.log import Log
from linkmatrix.engines.task import DeviceUnavailable, Ended, Task
from linkmatrix.engines.watch import watch
from linkmatrix.errors import InfrastructureError

# Docker's own 64 MB is too little for the shared-memory transports of MPI and UCX.
SHARED_MEMORY = "2g"
NO_SUCH_DEVICE = ("could not select device driver", "error gathering device information")


def run_task(containers: Containers, machine: Machine, task: Task, log: Log, stop: Event) -> Ended:
    assert task.image
    api = containers.api
    folders = (task.workdir, *task.folders)
    bound = containers.shares_files(task.image)
    mounts = [Mount(f.inside, str(f.local), "bind", read_only=f.access == "read") for f in folders]
    with containers.created(
        task.image,
        entrypoint=task.command,
        environment={"HOME": "/tmp", **task.env},
        working_dir=task.workdir.inside,
        user="{}:{}".format(*machine.user),
        hostname=None if task.network else "localhost",  # the one name that resolves offline
        host_config=api.create_host_config(
            mounts=mounts if bound else [], **_resources(task, machine)
        ),
    ) as container:
        if not bound:
            transfer.send(api, container, folders, machine.user)
        timed_out = _start_and_follow(containers, container, task, log, stop)
        status = api.wait(container)["StatusCode"]
        out_of_memory = status != 0 and api.inspect_container(container)["State"]["OOMKilled"]
        if not bound:
            transfer.fetch(api, container, [f for f in folders if f.access == "write"])
    return Ended(status, timed_out, out_of_memory)


def _resources(task: Task, machine: Machine) -> dict[str, Any]:
    memory = task.memory or machine.memory_cap
    options: dict[str, Any] = {
        "init": True,
        "log_config": LogConfig(type="none"),  # the output is read as it comes
        "network_mode": machine.network if task.network else "none",
        "shm_size": SHARED_MEMORY,
        "mem_limit": memory,
        "memswap_limit": memory,
    }
    if task.cpus:
        options["nano_cpus"] = int(min(task.cpus, machine.cores) * 1e9)
    if task.gpus:
        which: dict[str, Any] = (
            {"count": -1} if task.gpus == ("all",) else {"device_ids": list(task.gpus)}
        )
        options["device_requests"] = [DeviceRequest(capabilities=[["gpu"]], **which)]
    if task.devices:
        options["devices"] = list(task.devices)
        options["ulimits"] = [Ulimit(name="memlock", soft=-1, hard=-1)]
    return options


def _start_and_follow(
    containers: Containers, container: str, task: Task, log: Log, stop: Event
) -> bool:
    """Copies the container's output to the log until it ends. True if it ran out of time."""

    def kill() -> None:
        with suppress(*FAULTS):
            containers.api.kill(container)

    with closing(containers.api.attach(container, stream=True)) as output:
        try:
            containers.api.start(container)
        except APIError as error:
            if any(sign in str(error) for sign in NO_SUCH_DEVICE):
                raise DeviceUnavailable(f"Docker: {error.explanation}") from error
            raise
        with watch(kill, task.timeout, stop) as timed_out:
            for number, chunk in enumerate(output):
                log.write(chunk)
                if number == 0 and chunk.startswith(b"[FATAL tini") and b"exec bash" in chunk:
                    raise InfrastructureError("the job's image has no bash, which `run` needs")
    return timed_out.is_set()
