"""What a Docker engine says of its machine."""

import os
from dataclasses import dataclass
from typing import Literal

import docker

# Podman names a CPU as Go does, and Docker as the kernel does.
CPUS = {"amd64": "x86_64", "arm64": "aarch64"}

GpuRoute = Literal["runtime", "cdi"]


@dataclass(frozen=True)
class Machine:
    product: Literal["docker", "podman"]
    version: str
    cpu: str
    cores: int
    memory_cap: int | None  # for a container that declares none, so that the machine survives it
    network: str  # the mode that reaches the outside
    user: tuple[int, int]  # the caller, as a container must name them
    confined: bool  # user namespaces or SELinux may keep a container from files that it sees
    gpu_routes: tuple[GpuRoute, ...]  # the ways to ask for a GPU, to be tried in turn
    leaks_gpus: bool  # an image's own environment can claim every GPU


def inspect_machine(api: docker.APIClient) -> Machine:
    info = api.info()
    podman = any("Podman" in part["Name"] for part in api.version().get("Components") or ())
    security = " ".join(info.get("SecurityOptions") or ())
    bridged = any(network["Driver"] == "bridge" for network in api.networks(names=["bridge"]))
    routes: tuple[GpuRoute, ...] = ("runtime", "cdi") if info.get("CDISpecDirs") else ("runtime",)
    rootless = "rootless" in security or bool(info.get("Rootless"))  # as Podman says it
    # Podman says that it can, even with the cgroups that only root may use.
    limits = info.get("MemoryLimit") and not (rootless and info.get("CgroupVersion") != "2")
    return Machine(
        product="podman" if podman else "docker",
        version=info["ServerVersion"],
        cpu=CPUS.get(info["Architecture"], info["Architecture"]),
        cores=info["NCPU"],
        memory_cap=info["MemTotal"] * 3 // 4 if limits else None,
        network="default" if bridged else "host",
        # A rootless engine maps a container's root to the caller.
        user=(0, 0) if rootless else (os.getuid(), os.getgid()),
        confined=podman or rootless or "userns" in security or "selinux" in security,
        gpu_routes=("cdi",) if podman else routes,
        leaks_gpus="nvidia" in (info.get("DefaultRuntime") or ""),
    )
