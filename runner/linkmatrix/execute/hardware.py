"""What hardware a job would find on a host, asked from where the job would run."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event, Lock

from linkmatrix.engines.log import Log
from linkmatrix.engines.task import DeviceUnavailable, Engine, Folder, Image, Task
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.linkcheck.device.architectures import loads_on, parse_architecture
from linkmatrix.store import Store

GPU_PROBE = """
command -v nvidia-smi >/dev/null || exit 0
nvidia-smi --query-gpu=uuid,name,compute_cap,driver_version --format=csv,noheader || true
"""
GPU_LINE = re.compile(r"^(GPU-\S+), (.+), (\d+)\.(\d+), (\S+)$", re.M)
CPU_PROBE = "grep -E '^(model name|cpu|CPU part)\\s*:' /proc/cpuinfo || true"
ADAPTERS = {
    "rdma": ("/dev/infiniband", "an RDMA device"),
    "omnipath": ("/dev/hfi1_0", "an Omni-Path card"),
    "portals": ("/dev/bxi0", "a Portals 4 adapter"),
}


class Lacking(Exception):
    """The host does not have what a job requires."""


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str
    architecture: str
    driver: str

    def __str__(self) -> str:
        return f"{self.name} ({self.architecture}, driver {self.driver})"


@dataclass(frozen=True)
class Offer:
    """The GPUs of a host that suit a job, and the device files that it needs."""

    gpus: tuple[Gpu, ...] = ()
    devices: tuple[str, ...] = ()


def check_capability(capability: str) -> None:
    if capability.startswith("gpu:"):
        try:
            parse_architecture(capability.removeprefix("gpu:"))
        except ValueError as error:
            raise InputError(f"{capability}: {error}") from error


class Hardware:
    def __init__(self, engine: Engine, labels: Sequence[str], store: Store, stop: Event) -> None:
        self._engine, self._labels, self._store, self._stop = engine, labels, store, stop
        self._lock = Lock()
        self._answers: dict[tuple[str, str | None], str] = {}

    def gpus(self, image: Image | None) -> list[Gpu]:
        found = GPU_LINE.findall(self._ask(GPU_PROBE, image, gpus=("all",)))
        return [Gpu(uuid, name, f"sm_{a}{b}", driver) for uuid, name, a, b, driver in found]

    def adapter(self, capability: str, image: Image | None) -> tuple[str, ...]:
        """The device files of that kind of adapter; none if the host lacks it."""
        path = ADAPTERS[capability][0]
        seen = self._ask(f"! test -e {path} || echo found", image, devices=(path,))
        return (path,) if "found" in seen else ()

    def cpu(self, image: Image | None) -> str:
        """Such as `2 x AMD EPYC 7B13`, so that figures of different machines are kept apart."""
        models = [
            line.partition(":")[2].strip() for line in self._ask(CPU_PROBE, image).splitlines()
        ]
        return f"{len(models)} x {models[0]}" if models else ""

    def offer(self, requires: Sequence[str], gpu_count: int, image: Image | None) -> Offer:
        """What meets all the requirements; raises `Lacking` with the reason."""
        wants_gpu = [name for name in requires if name.partition(":")[0] == "gpu"]
        devices: list[str] = []
        for name in requires:
            if name in ADAPTERS:
                if not (files := self.adapter(name, image)):
                    raise Lacking(f"requires {name}, and this host lacks {ADAPTERS[name][1]}")
                devices += files
            elif name not in wants_gpu and name not in self._labels:
                raise Lacking(f"requires {name}, and this host has no such label")
        gpus = self._suitable_gpus(wants_gpu, gpu_count, image) if wants_gpu else []
        return Offer(tuple(gpus), tuple(dict.fromkeys(devices)))

    def _suitable_gpus(self, wanted: Sequence[str], count: int, image: Image | None) -> list[Gpu]:
        present = self.gpus(image)
        if not present:
            raise Lacking("requires a GPU, and this host has none")
        architectures = [name.removeprefix("gpu:") for name in wanted if name != "gpu"]
        suitable = [g for g in present if all(loads_on(a, g.architecture) for a in architectures)]
        if not suitable:
            has = ", ".join(sorted({gpu.architecture for gpu in present}))
            needed = " and ".join(architectures)
            raise Lacking(f"requires a GPU that loads {needed}, and this host has only {has}")
        if len(suitable) < count:
            raise Lacking(f"requires {count} GPUs, and this host has {len(suitable)} that suit")
        return suitable

    def _ask(
        self,
        script: str,
        image: Image | None,
        gpus: tuple[str, ...] = (),
        devices: tuple[str, ...] = (),
    ) -> str:
        key = (script, image.id if image else None)
        with self._lock:
            if key not in self._answers:
                with self._store.scratch() as scratch:
                    workdir = Folder(scratch, "/src", "private")
                    task = Task(script, image, workdir, timeout=120, gpus=gpus, devices=devices)
                    self._answers[key] = self._probe(task)
            return self._answers[key]

    def _probe(self, task: Task) -> str:
        answer = io.BytesIO()
        try:
            ended = self._engine.run(task, Log(answer), self._stop)
        except DeviceUnavailable:
            return ""
        text = answer.getvalue().decode(errors="replace")
        if ended.status:
            raise InfrastructureError(f"the hardware probe failed ({ended.status}): {text}")
        return text
