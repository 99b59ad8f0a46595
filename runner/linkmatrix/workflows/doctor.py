"""What each host can and cannot do. Hardware is probed as a job would probe it.

What `doctor` advises a host that lacks an engine, a GPU or an adapter.
"""

import io
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from threading import Event

from linkmatrix.engines.base import Engine, HostLost, Mount, Task
from linkmatrix.engines.log import Log
from linkmatrix.engines.registry import make_engine
from linkmatrix.errors import InfrastructureError
from linkmatrix.hosts.hardware import ADAPTERS, Hardware, Lacking
from linkmatrix.images.model import Image, ImageFailed, Recipe
from linkmatrix.site import debian
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store.store import Store

ENGINE = {
    "docker": "install and start Docker (Debian: docker.io) and join the group docker, "
    "set DOCKER_HOST to an engine or to Podman's socket, or use --engine host",
    "unix": "start the engine that listens there, and see that you may write to its socket",
    "ssh": "make `ssh MACHINE docker version` work with no question asked: add your key to an "
    "agent, the machine to known_hosts, and your user there to the group docker",
    "tcp": "start the engine with --tlsverify, for a certificate that names this address, and "
    "give `tls` the folder of ca.pem, cert.pem and key.pem",
    "host": "install bash",
    "apptainer": "install Apptainer or load its module; with `slurm`, run on a login node",
}
# For a host that has no GPU, and for one whose GPU no job can be given.
GPU = {
    "docker": (
        "use a host with an NVIDIA GPU, its driver and the NVIDIA Container Toolkit",
        "make nvidia-smi work on the host; install the NVIDIA Container Toolkit and restart the "
        "engine, or for CDI (Podman 5.4, Docker 25) run `nvidia-ctk cdi generate`",
    ),
    "apptainer": (
        "use a host with an NVIDIA GPU and its driver",
        "make `apptainer exec --nv IMAGE nvidia-smi` work on the host",
    ),
    "slurm": (
        "give the host's `slurm` entry a `gres`, such as gpu:4; `sinfo -o '%P %G'` lists them",
        "see that `gres` and `partition` match `sinfo -o '%P %G'`, and that nvidia-smi works in "
        "a job there",
    ),
    "host": ("use a host with an NVIDIA GPU and its driver", "make nvidia-smi work on the host"),
}
ADAPTER = {
    "rdma": "use a host with an InfiniBand or RoCE adapter whose link is up, and load ib_uverbs",
    "omnipath": "use a host with an Omni-Path card whose link is up, and load the module hfi1",
    "portals": "use a host with a BXI adapter; for Portals 4 in software, require a label instead",
}


ENOUGH_BYTES = 5e9
PROBED_IN = Recipe("base", debian="trixie")
TOOLS = {
    "docker": {"mmdebstrap": "makes `debian:` images with no registry"},
    "host": {"cc": "compiles C", "make": "runs makefiles", "nvcc": "compiles CUDA"},
}
PACKAGES = {
    "cc": "gcc",
    "mmdebstrap": "mmdebstrap and fakeroot",
    "nvcc": "the CUDA toolkit and put its bin folder on PATH",
}


@dataclass(frozen=True)
class Ability:
    name: str
    ok: bool
    detail: str
    remedy: str = ""
    essential: bool = False  # no job runs on the host without it
    host: str = ""  # none for what the machine that starts the run needs


def diagnose(hosts: Mapping[str, HostEntry], store: Store) -> list[Ability]:
    found: list[Ability] = []
    with store.in_use():
        engines = {name: make_engine(host, store) for name, host in hosts.items()}
        probe_image = _ProbeImage(store, keep=len(hosts) > 1)
        for name in sorted(hosts, key=lambda name: not engines[name].makes_images):
            abilities = _host(hosts[name], engines[name], store, probe_image)
            found += [replace(ability, host=name) for ability in abilities]
        found.append(_disk(store))
    tools = {"git": "reads git sources and backports"}
    for host in hosts.values():
        tools |= TOOLS.get(host.engine, {})
    for name, use in tools.items():
        remedy = f"install {PACKAGES.get(name, name)}"
        ok = debian.available() if name == "mmdebstrap" else shutil.which(name) is not None
        found.append(Ability(name, ok, use, remedy))
    return [replace(ability, remedy="") if ability.ok else ability for ability in found]


@dataclass
class _ProbeImage:
    """Made by the first host that can, and taken from the store by the others, as in a run."""

    store: Store
    keep: bool
    made: Image | None = None

    def on(self, engine: Engine) -> Image:
        if not self.made:
            with self.store.scratch() as scratch, (scratch / "log").open("wb") as log:
                self.made = engine.image(
                    PROBED_IN, Log(log), Event(), refresh=False, keep=self.keep
                )
        return self.made


def _host(host: HostEntry, engine: Engine, store: Store, image: _ProbeImage) -> list[Ability]:
    found = []
    try:
        with engine.connect():
            detail = f"{engine.describe()}, {engine.cores()} cores"
            found.append(Ability("engine", True, detail, essential=True))
            for ability in _jobs(engine, store, image):
                found.append(ability)
    except InfrastructureError as error:
        cause = str(error).partition(". Start one")[0].partition(". `linkmatrix doctor`")[0]
        remedy = ENGINE[host.address.partition(":")[0] if host.address else host.engine]
        if found and not isinstance(error, HostLost):
            remedy = "the engine answers but runs no job: mend what it names, or see its own log"
        found.append(Ability("jobs" if found else "engine", False, cause, remedy, essential=True))
    return found


def _jobs(engine: Engine, store: Store, probe_image: _ProbeImage) -> Iterator[Ability]:
    image = None
    if engine.has_images:
        try:
            image = probe_image.on(engine)
        except HostLost:
            raise
        except (InfrastructureError, ImageFailed) as error:
            remedy = (
                "install mmdebstrap and reach a Debian mirror, or reach a registry of images"
                if engine.makes_images
                else "list a Docker host too, or put `debian: trixie` into this store with "
                "`linkmatrix run --keep-images` where there is Docker"
            )
            yield Ability("images", False, f"no image to probe the hardware in: {error}", remedy)
            return
        yield Ability("images", True, "has Debian trixie")
    _run_nothing(engine, store, image)
    yield Ability("jobs", True, "a trial job ran", essential=True)
    hardware = Hardware(engine, (), store, Event())
    yield _gpu(hardware, image, *GPU["slurm" if engine.allocates else engine.name])
    for name in ADAPTERS:
        yield _adapter(name, hardware, image)


def _run_nothing(engine: Engine, store: Store, image: Image | None) -> None:
    said = io.BytesIO()
    with store.scratch() as scratch:
        task = Task(": > written", image, Mount(scratch, "/src", "private"), timeout=120)
        if engine.run(task, Log(said), Event()).status:
            cause = said.getvalue().decode(errors="replace")
            raise InfrastructureError(f"a trial job could not write to its folder: {cause}")


def _gpu(hardware: Hardware, image: Image | None, if_none: str, if_broken: str) -> Ability:
    try:
        return Ability("gpu", True, ", ".join(map(str, hardware.gpus(image))))
    except Lacking:
        none = "a job sees no GPU: CUDA builds and is checked, but its tests are skipped"
        return Ability("gpu", False, none, if_none)
    except HostLost:
        raise
    except InfrastructureError as error:
        return Ability("gpu", False, f"tests that require one are errors: {error}", if_broken)


def _adapter(name: str, hardware: Hardware, image: Image | None) -> Ability:
    try:
        files = hardware.adapter(name, image)
    except Lacking as lack:
        detail = f"a test is skipped if it {lack}"
        return Ability(name, False, detail, ADAPTER[name])
    except HostLost:
        raise
    except InfrastructureError as error:
        remedy = "load the adapter's modules, and let the engine's user open its device files "
        remedy += "and lock memory without limit"
        return Ability(name, False, f"tests that require it are errors: {error}", remedy)
    limit = hardware.locked_memory(files, image)
    if limit != "unlimited":
        remedy = "set memlock to unlimited in limits.conf, or LimitMEMLOCK in the service's unit"
        return Ability(
            name, False, f"{', '.join(files)}, but a job may lock only {limit} KiB", remedy
        )
    return Ability(name, True, ", ".join(files))


def _disk(store: Store) -> Ability:
    free = shutil.disk_usage(store.root).free
    remedy = "run `linkmatrix gc`, or name a larger disk with --store"
    return Ability("store", free > ENOUGH_BYTES, f"{store.root}, {free / 1e9:.0f} GB free", remedy)
