"""What hardware a job would find on a host, asked from where the job would run.

The probes use bash alone, since they run in the user's image.
"""

import io
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Event, Lock

from linkmatrix.capability import Capability
from linkmatrix.cuda import loads_on, parse_gpu
from linkmatrix.engines.base import DeviceUnavailable, Engine, HostLost, Mount, Task
from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError
from linkmatrix.images.model import Image
from linkmatrix.store.store import Store

Names = tuple[str, ...]
ADAPTERS = {
    "rdma": "an RDMA device",
    "omnipath": "an Omni-Path card",
    "portals": "a Portals 4 adapter",
}
VERBS, PORTALS = "/dev/infiniband", "/dev/bxi"
PROBE_SECONDS = 120

# A card that the desktop's free driver or a virtual machine holds is not there for CUDA.
GPUS = """
for card in /sys/bus/pci/devices/*; do
  [[ -e $card/vendor && $(<"$card/vendor") == 0x10de && $(<"$card/class") == 0x03* ]] || continue
  slot=${card##*/} drivers=/sys/bus/pci/drivers
  [[ -e $drivers/nouveau/$slot || -e $drivers/vfio-pci/$slot ]] || echo "card $slot"
done
command -v nvidia-smi >/dev/null || exit 0
nvidia-smi --query-gpu=uuid,name,compute_cap,driver_version --format=csv,noheader ||
  echo "status $?"
"""
NO_DEVICE, NO_DRIVER = "6", ("9", "12")  # exit statuses of nvidia-smi
# Of one that has fallen off the bus it says the second, and may go on to list the others.
MEANS_A_GPU = "^GPU-|^Unable to determine the device handle"

# Node type 1 is InfiniBand's channel adapter, as RoCE's and Omni-Path's are too. iWARP connects
# only through rdma_cm and EFA has no reliable connections, so plain verbs programs fail on them.
PORTS = """
for port in /sys/class/infiniband/*/ports/*; do
  [[ -e $port/state ]] || continue
  device=${port%/ports/*} kind=other
  [[ $(<"$device/node_type") != 1:* ]] || kind=port
  echo "$kind ${device##*/} $(<"$port/state")"
done
"""

DEVICE_FILES = """
for path in {paths}; do
  [[ -e $path ]] || echo "missing $path"
  for file in "$path" "$path"/uverbs* "$path"/bxi*; do
    [[ ! -c $file ]] || [[ -r $file && -w $file ]] || echo "denied $file"
  done
done
echo "memlock $(ulimit -l)"
"""

CPU = """
while IFS= read -r line; do
  [[ ! $line =~ ^(model\\ name|cpu|CPU\\ part)[[:space:]]*:\\ *(.*) ]] ||
    echo "cpu ${BASH_REMATCH[2]}"
done </proc/cpuinfo
"""


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str
    architecture: str
    driver: str

    def __str__(self) -> str:
        return f"{self.name} ({self.architecture}, driver {self.driver})"


@dataclass(eq=False)
class Lacking(Exception):
    """One host does not have what a job requires."""

    need: str  # of the job, such as "requires a GPU"
    shortfall: str  # of the host, such as "has none"

    def worded(self, host: str) -> str:
        return f"{self.need}, and {host} {self.shortfall}"

    def __str__(self) -> str:
        return self.worded("this host")


@dataclass(frozen=True)
class Offer:
    """The GPUs of a host that suit a job, and the device files that it needs."""

    gpus: tuple[Gpu, ...] = ()
    devices: Names = ()


class Hardware:
    """Each probe runs once, in the image of the first job that asks."""

    def __init__(self, engine: Engine, labels: Sequence[str], store: Store, stop: Event) -> None:
        self._engine, self._labels, self._store, self._stop = engine, labels, store, stop
        self._lock = Lock()
        self._answers: dict[object, str | DeviceUnavailable] = {}
        self.lost: str | None = None  # why only earlier answers can be had

    def gpus(self, image: Image | None) -> list[Gpu]:
        """At least one; raises `Lacking` with the reason."""
        refusal = "in a container that asks for it, nvidia-smi is missing or lists none"
        try:
            answer = self._ask(GPUS, image, gpus=("all",))
        except DeviceUnavailable as error:
            if self._engine.allocates:  # Slurm was not even asked
                shortfall = "states none in the `gres` of its `slurm` entry"
                raise Lacking("requires a GPU", shortfall) from None
            refusal, answer = str(error), self._ask(GPUS, image)
        if found := _read_gpus(answer):
            return found
        # Slurm has just granted one. A bare process may be shown a card that is someone else's.
        if self._engine.allocates or (self._engine.has_images and _lines("card", answer)):
            raise InfrastructureError(f"the host has a GPU that no job can be given: {refusal}")
        raise Lacking("requires a GPU", "has none")

    def adapter(self, capability: str, image: Image | None) -> Names:
        """The device files of that kind of adapter; raises `Lacking` with the reason."""
        files: Names = (PORTALS,)
        if capability != "portals":
            devices = self._verbs_devices(capability, image)
            files = (VERBS,) if capability == "rdma" else tuple(f"/dev/{name}" for name in devices)
        try:
            answer = self._device_files(files, image)
        except DeviceUnavailable as refusal:
            if capability == "portals":  # the device file is all that shows it
                raise _no_adapter(capability) from None
            raise InfrastructureError(
                f"the host has {ADAPTERS[capability]} that no job can be given: {refusal}"
            ) from None
        if missing := _lines("missing", answer):
            raise _no_adapter(capability, f": there is no {missing[0]}")
        if denied := _lines("denied", answer):
            raise InfrastructureError(f"the host has {denied[0]}, but a job may not open it")
        return files

    def locked_memory(self, files: Names, image: Image | None) -> str:
        """What a job with those device files may lock: KiB, or `unlimited`."""
        return _lines("memlock", self._device_files(files, image))[0]

    def cpu(self, image: Image | None) -> str:
        """Such as `2 x AMD EPYC 7B13`, so that figures of different machines are kept apart."""
        models = _lines("cpu", self._ask(CPU, image))
        return f"{len(models)} x {models[0]}" if models else ""

    def offer(self, requires: Sequence[str], gpu_count: int, image: Image | None) -> Offer:
        """What meets all the requirements; raises `Lacking` with the reason."""
        wants_gpu = [name for name in requires if Capability.parse(name).is_gpu]
        for name in requires:
            if name not in (*ADAPTERS, *wants_gpu, *self._labels):
                raise Lacking(f"requires {name}", "has no such label")
        devices: list[str] = []
        for name in requires:
            if name in ADAPTERS:
                devices += self.adapter(name, image)
        gpus = self._suitable_gpus(wants_gpu, gpu_count, image) if wants_gpu else []
        return Offer(tuple(gpus), tuple(dict.fromkeys(devices)))

    def _verbs_devices(self, capability: str, image: Image | None) -> list[str]:
        answer = self._ask(PORTS, image)
        ports = read_ports(answer)
        devices = [name for name in ports if capability == "rdma" or name.startswith("hfi1_")]
        if any(ports[name] for name in devices):
            return devices
        if devices:
            raise _no_adapter(capability, f" with an active port: {', '.join(devices)} has none")
        if capability == "rdma" and (others := _lines("other", answer)):
            device = others[0].split()[0]
            raise _no_adapter(capability, f": {device} is neither InfiniBand nor RoCE")
        raise _no_adapter(capability)

    def _suitable_gpus(self, wanted: Sequence[str], count: int, image: Image | None) -> list[Gpu]:
        present = self.gpus(image)
        architectures = [each for name in wanted if (each := Capability.parse(name).architecture)]
        suitable = [g for g in present if all(loads_on(a, g.architecture) for a in architectures)]
        if not suitable:
            has = ", ".join(sorted({gpu.architecture for gpu in present}, key=parse_gpu))
            needed = " and ".join(architectures)
            raise Lacking(f"requires a GPU that loads {needed}", f"has only {has}")
        if len(suitable) < count:
            raise Lacking(f"requires {count} GPUs", f"has {len(suitable)} that suit")
        # The oldest first: it is the nearest to what was declared, and fewer jobs can use it.
        return sorted(suitable, key=lambda gpu: parse_gpu(gpu.architecture))

    def _device_files(self, files: Names, image: Image | None) -> str:
        return self._ask(DEVICE_FILES.format(paths=shlex.join(files)), image, devices=files)

    def _ask(self, script: str, image: Image | None, gpus: Names = (), devices: Names = ()) -> str:
        key = (script, gpus)
        if key not in self._answers:
            with self._lock, self._store.scratch() as scratch:
                if key not in self._answers:
                    workdir = Mount(scratch, "/src", "private")
                    task = Task(script, image, workdir, timeout=PROBE_SECONDS)
                    self._answers[key] = self._probe(replace(task, gpus=gpus, devices=devices))
        if isinstance(answer := self._answers[key], DeviceUnavailable):
            raise DeviceUnavailable(str(answer))
        return answer

    def _probe(self, task: Task) -> str | DeviceUnavailable:
        if self.lost:
            raise HostLost(self.lost)
        answer = io.BytesIO()
        try:
            ended = self._engine.run(task, Log(answer), self._stop)
        except DeviceUnavailable as refusal:
            return refusal
        text = answer.getvalue().decode(errors="replace")
        if ended.status:
            how = "timed out" if ended.timed_out else f"ended with status {ended.status}"
            raise InfrastructureError(f"the hardware probe {how}: {text}")
        return text


def _no_adapter(capability: str, detail: str = "") -> Lacking:
    return Lacking(f"requires {capability}", f"lacks {ADAPTERS[capability]}{detail}")


def _lines(word: str, answer: str) -> list[str]:
    """The rest of each line that begins with the word."""
    return re.findall(rf"^{word} (.*?)\s*$", answer, re.M)


def _read_gpus(answer: str) -> list[Gpu]:
    """A driver that is there and does not work is an error: it must not pass for no GPU."""
    found = re.findall(r"^(GPU-\S+), (.+), (\d+)\.(\d+), (\S+)\s*$", answer, re.M)
    status = "".join(_lines("status", answer))
    if status == NO_DEVICE or (status in NO_DRIVER and not _lines("card", answer)):
        return []
    if status or len(found) < len(re.findall(MEANS_A_GPU, answer, re.M)):
        said = " ".join(re.findall(r"^(?!card |status ).+", answer, re.M))
        raise InfrastructureError(f"nvidia-smi does not work: {said}")
    return [Gpu(uuid, name, f"sm_{a}{b}", driver) for uuid, name, a, b, driver in found]


def read_ports(answer: str) -> dict[str, bool]:
    """For each InfiniBand, RoCE or Omni-Path device, whether it has an active port."""
    active: dict[str, bool] = {}
    for device, *_, state in map(str.split, _lines("port", answer)):
        active[device] = active.get(device, False) or state == "ACTIVE"
    return active
