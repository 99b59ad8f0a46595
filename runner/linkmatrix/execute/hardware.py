"""What hardware a job would find, asked from where the job would run."""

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
ADAPTER_PROBE = """
shopt -s nullglob
for verbs in /dev/infiniband/uverbs*; do echo rdma; done
for card in /dev/hfi1_*; do echo omnipath; done
"""
LACKING = {"rdma": "an RDMA device", "omnipath": "an Omni-Path card", "portals": "Portals 4"}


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
class Devices:
    """What a job is given. A job that requires nothing is given nothing."""

    gpus: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    rdma: bool = False


def check_capability(capability: str) -> None:
    if capability.startswith("gpu:"):
        try:
            parse_architecture(capability.removeprefix("gpu:"))
        except ValueError as error:
            raise InputError(f"{capability}: {error}") from error


class Hardware:
    def __init__(self, engine: Engine, store: Store, stop: Event) -> None:
        self._engine, self._store, self._stop = engine, store, stop
        self._lock = Lock()
        self._answers: dict[tuple[str, str | None], str] = {}
        self.used: set[str] = set()

    def gpus(self, image: Image | None) -> list[Gpu]:
        found = GPU_LINE.findall(self._ask(GPU_PROBE, image))
        return [Gpu(uuid, name, f"sm_{a}{b}", driver) for uuid, name, a, b, driver in found]

    def adapters(self, image: Image | None) -> set[str]:
        return set(self._ask(ADAPTER_PROBE, image).split()) & set(LACKING)

    def devices_for(self, requires: Sequence[str], image: Image | None) -> Devices:
        """The devices that meet all the requirements; raises `Lacking` with the reason."""
        wants_gpu = [name for name in requires if name.partition(":")[0] == "gpu"]
        others = [name for name in requires if name not in wants_gpu]
        for name in others:
            if name not in LACKING or name not in self.adapters(image):
                what = LACKING.get(name, "that capability")
                raise Lacking(f"requires {name}, and this host lacks {what}")
        gpus = self._suitable_gpus(wants_gpu, image) if wants_gpu else []
        models = tuple(sorted({str(gpu) for gpu in gpus}))
        self.used.update(models)
        return Devices(tuple(gpu.uuid for gpu in gpus), models, rdma=bool(others))

    def _suitable_gpus(self, wanted: Sequence[str], image: Image | None) -> list[Gpu]:
        present = self.gpus(image)
        if not present:
            raise Lacking("requires a GPU, and this host has none")
        architectures = [name.removeprefix("gpu:") for name in wanted if name != "gpu"]
        suitable = [g for g in present if all(loads_on(a, g.architecture) for a in architectures)]
        if not suitable:
            has = ", ".join(sorted({gpu.architecture for gpu in present}))
            needed = " and ".join(architectures)
            raise Lacking(f"requires a GPU that loads {needed}, and this host has only {has}")
        return suitable

    def _ask(self, script: str, image: Image | None) -> str:
        key = (script, image.id if image else None)
        with self._lock:
            if key not in self._answers:
                self._answers[key] = self._probe(script, image)
            return self._answers[key]

    def _probe(self, script: str, image: Image | None) -> str:
        answer = io.BytesIO()
        with self._store.scratch() as scratch:
            task = Task(
                script,
                image,
                Folder(scratch, "/src", "private"),
                timeout=120,
                gpus=("all",) if script == GPU_PROBE else (),
                rdma=script == ADAPTER_PROBE,
            )
            try:
                ended = self._engine.run(task, Log(answer), self._stop)
            except DeviceUnavailable:
                return ""
        text = answer.getvalue().decode(errors="replace")
        if ended.status:
            raise InfrastructureError(f"the hardware probe failed ({ended.status}): {text}")
        return text
