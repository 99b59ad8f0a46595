"""What this machine can and cannot do. Hardware is probed as a job would probe it."""

import io
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import Event

from linkmatrix.engines import make_engine
from linkmatrix.engines.log import Log
from linkmatrix.engines.task import Engine, Folder, Image, Recipe, Task
from linkmatrix.errors import InfrastructureError
from linkmatrix.execute.hardware import Hardware
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store import IN_USE, Store

ENOUGH_BYTES = 5e9
ENGINE_REMEDIES = {
    "docker": "install and start Docker (Debian: docker.io) and join the group docker, "
    "set DOCKER_HOST to an engine or to Podman's socket, or use --engine host",
    "host": "install bash",
}
TOOLS = {
    "docker": {"mmdebstrap": "makes `debian:` images with no registry"},
    "host": {"cc": "compiles C", "make": "runs makefiles", "nvcc": "compiles CUDA"},
}
PACKAGES = {"cc": "gcc", "nvcc": "the CUDA toolkit and put its bin folder on PATH"}


@dataclass(frozen=True)
class Ability:
    name: str
    ok: bool
    detail: str
    remedy: str = ""
    essential: bool = False  # no matrix runs without it


def diagnose(host: HostEntry, store: Store) -> list[Ability]:
    with store.lock(IN_USE, shared=True):
        found = [*_engine(make_engine(host, store), store), _disk(store)]
    tools = {"git": "reads git sources and backports", **TOOLS[host.engine]}
    for name, use in tools.items():
        remedy = f"install {PACKAGES.get(name, name)}"
        found.append(Ability(name, shutil.which(name) is not None, use, remedy))
    return [replace(ability, remedy="") if ability.ok else ability for ability in found]


def _engine(engine: Engine, store: Store) -> Iterator[Ability]:
    try:
        with engine.connect():
            detail = f"{engine.describe()}, {engine.cores()} cores"
            yield Ability("engine", True, detail, essential=True)
            yield from _jobs(engine, store)
    except InfrastructureError as error:
        yield Ability("engine", False, str(error), ENGINE_REMEDIES[engine.name], essential=True)


def _jobs(engine: Engine, store: Store) -> Iterator[Ability]:
    stop, image = Event(), None
    if engine.has_images:
        try:
            with store.scratch() as scratch, (scratch / "log").open("wb") as log:
                recipe = Recipe("base", debian="trixie")
                image = engine.image(recipe, Log(log), stop, refresh=False, keep=False)
        except InfrastructureError as error:
            remedy = "install mmdebstrap and reach a Debian mirror, or reach a registry of images"
            yield Ability("images", False, f"no image to probe the hardware in: {error}", remedy)
            return
        yield Ability("images", True, "has Debian trixie")
    _run_nothing(engine, store, image)
    yield Ability("jobs", True, "a trial job ran", essential=True)
    yield from _hardware(Hardware(engine, (), store, stop), image)


def _run_nothing(engine: Engine, store: Store, image: Image | None) -> None:
    said = io.BytesIO()
    with store.scratch() as scratch:
        task = Task("touch written", image, Folder(scratch, "/src", "private"), timeout=120)
        if engine.run(task, Log(said), Event()).status:
            cause = said.getvalue().decode(errors="replace")
            raise InfrastructureError(f"a trial job could not write to its folder: {cause}")


def _hardware(hardware: Hardware, image: Image | None) -> Iterator[Ability]:
    gpus = ", ".join(map(str, hardware.gpus(image)))
    toolkit = " and the NVIDIA Container Toolkit" if image else ""
    yield Ability(
        "gpu",
        bool(gpus),
        gpus or "a job sees no GPU: CUDA builds and is checked, but its tests are skipped",
        f"use a host with an NVIDIA GPU, its driver{toolkit}",
    )
    for name, remedy in (
        ("rdma", "use a host with an InfiniBand or RoCE adapter, and load the module ib_uverbs"),
        ("omnipath", "use a host with an Omni-Path card, and load the module hfi1"),
    ):
        found = bool(hardware.adapter(name, image))
        detail = "found" if found else "none: tests that require it are skipped"
        yield Ability(name, found, detail, remedy)


def _disk(store: Store) -> Ability:
    free = shutil.disk_usage(store.root).free
    remedy = "run `linkmatrix gc`, or name a larger disk with --store"
    return Ability("store", free > ENOUGH_BYTES, f"{store.root}, {free / 1e9:.0f} GB free", remedy)
