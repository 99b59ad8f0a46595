"""What a Docker engine says of its machine."""

import os
from dataclasses import dataclass

import docker


@dataclass(frozen=True)
class Machine:
    version: str
    cpu: str
    cores: int
    memory_cap: int | None  # for a container that declares none, so that the machine survives it
    network: str  # the mode that reaches the outside
    user: tuple[int, int]  # the caller, as a container must name them


def inspect_machine(api: docker.APIClient) -> Machine:
    info = api.info()
    rootless = any("rootless" in option for option in info.get("SecurityOptions") or ())
    bridged = any(network["Driver"] == "bridge" for network in api.networks(names=["bridge"]))
    return Machine(
        version=info["ServerVersion"],
        cpu=info["Architecture"],
        cores=info["NCPU"],
        memory_cap=info["MemTotal"] * 3 // 4 if info.get("MemoryLimit") else None,
        network="default" if bridged else "host",
        # A rootless engine maps a container's root to the caller.
        user=(0, 0) if rootless else (os.getuid(), os.getgid()),
    )
