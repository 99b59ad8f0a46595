"""The hosts of a run, and which of them takes each job."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from threading import Event, Lock

from linkmatrix.background import in_background
from linkmatrix.capability import SHARED_GPU, Capability
from linkmatrix.engines.base import Engine, HostLost, Preempted
from linkmatrix.engines.registry import make_engine
from linkmatrix.errors import InfrastructureError, InputError, Stopped
from linkmatrix.hosts.cores import Cores
from linkmatrix.hosts.gpu_locks import lease
from linkmatrix.hosts.hardware import Hardware, Offer
from linkmatrix.hosts.nvidia_smi import Gpu
from linkmatrix.hosts.probe import Lacking
from linkmatrix.images.model import Image
from linkmatrix.plan.model import Job
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.spec.model import Command, Test
from linkmatrix.store.store import Store


class NoSuitableHost(Exception):
    """Every host lacks something that a job requires."""


@dataclass
class Host:
    name: str
    entry: HostEntry
    engine: Engine
    hardware: Hardware
    slots: int = 1
    busy: int = 0
    cores: Cores = field(default_factory=Cores)

    @property
    def lost(self) -> str | None:
        """Why it takes no more jobs."""
        return self.hardware.probes.lost

    def lose(self, error: InfrastructureError) -> None:
        self.hardware.probes.lost = self.lost or str(error)


@dataclass(frozen=True)
class Placement:
    """Where a job runs, and the devices that it is given. It gets none that it did not require."""

    host: Host
    gpus: tuple[Gpu, ...] = ()
    devices: tuple[str, ...] = ()
    roce: bool = False

    def has_network(self, spec: Command, *, untrusted: bool) -> bool:
        """RoCE works only in the host's own network, which untrusted code must not get unasked."""
        if untrusted and _opens_network(self.host, spec, roce=self.roce):
            raise NoSuitableHost(
                "RoCE needs the host's network, which untrusted code gets only with `network: true`"
            )
        return spec.network or self.roce


class HostPool:
    def __init__(self, entries: Mapping[str, HostEntry], store: Store, stop: Event) -> None:
        self._store, self.stop, self._lock = store, stop, Lock()
        self.faults: dict[str, None] = {}  # of hardware that is there and does not work
        self.several = len(entries) > 1
        self.all = []
        for name, entry in entries.items():
            engine = make_engine(entry, store)
            self.all.append(Host(name, entry, engine, Hardware(engine, entry, store, stop)))

    @property
    def alive(self) -> list[Host]:
        return [host for host in self.all if not host.lost]

    @property
    def losses(self) -> list[str]:
        """What a reader must know of the hosts, even if every job found another."""
        lost = [f"host {host.name} was lost: {host.lost}" for host in self.all if host.lost]
        return [*lost, *self.faults]

    def only(self, name: str) -> "HostPool":
        """A view that places every job on that host."""
        view = copy(self)
        view.all = [host for host in self.all if host.name == name]
        return view

    @contextmanager
    def connected(self, slots: int | None = None) -> Iterator[None]:
        """Goes on with the hosts that answer. `slots` serves a lone host that states none."""
        with ExitStack() as connections:
            begun = [(host, in_background(partial(_connect, host))) for host in self.all]
            for host, connection in begun:
                try:
                    connections.push(connection.result())
                except InfrastructureError as error:
                    host.lose(error)
                else:
                    lone = None if self.several else slots
                    host.slots = host.entry.slots or lone or host.engine.cores()
            if not self.alive:
                reason = "; ".join(self.losses) if self.several else self.all[0].lost
                raise InfrastructureError(reason)
            cpus = {str(host.engine.identity()["cpu"]) for host in self.alive}
            if len(cpus) > 1:
                raise InputError(
                    f"the hosts mix {' and '.join(sorted(cpus))}, and an image serves one CPU "
                    "architecture: give each its own hosts file"
                )
            yield

    @contextmanager
    def place(
        self, job: Job, image: Image | None, *, untrusted: bool = False
    ) -> Iterator[Placement]:
        """Waits for a slot, and for GPUs, on a host that suits. Raises `NoSuitableHost`."""
        offers = self._offers(job, image, untrusted)
        while True:
            if any(host.lost for host, _ in offers):
                offers = self._offers(job, image, untrusted)
            for host, offer in sorted(offers, key=lambda pair: pair[0].busy / pair[0].slots):
                with ExitStack() as held:
                    if placement := self._take(host, offer, _gpu_count(job), held):
                        try:
                            yield placement
                        except HostLost as error:
                            host.lose(error)
                            raise
                        return
            if self.stop.wait(0.05):
                raise Stopped

    def _offers(self, job: Job, image: Image | None, untrusted: bool) -> list[tuple[Host, Offer]]:
        """A job is skipped only if every host is known to lack what it requires."""
        offers, lacks, faults = [], [], []
        for host in self._candidates(job):
            try:
                if _has_ranks(job) and not host.engine.allocates:
                    raise Lacking("has nodes or ranks", "has no Slurm")
                offer = host.hardware.offer(_requirements(job), _gpu_count(job), image)
            except Lacking as lack:
                lacks.append(lack.worded(f"host {host.name}") if self.several else str(lack))
                continue
            except HostLost as error:
                host.lose(error)
            except Preempted:
                raise
            except InfrastructureError as error:
                faults.append(f"host {host.name}: {error}" if self.several else str(error))
                self.faults[faults[-1]] = None
                continue
            if host.lost:
                faults.append(f"host {host.name} was lost: {host.lost}")
            else:
                offers.append((host, offer))
        if untrusted and isinstance(job.spec, Command):
            offers = _without_opened_networks(offers, job.spec) or offers
        if offers:
            return _without_exclusive_gpus(offers) or offers
        if faults:
            raise InfrastructureError(f"no host can run it: {'; '.join(faults)}")
        raise NoSuitableHost("; ".join(lacks))

    def _candidates(self, job: Job) -> Sequence[Host]:
        """Builds stay on one kind of engine, since the kind is part of their keys."""
        if job.kind == "test" or job.requires or not (alive := self.alive):
            return self.all
        builders = [host for host in alive if host.engine.makes_images] or alive
        return builders if job.kind == "build" else builders[:1]

    def _take(self, host: Host, offer: Offer, count: int, held: ExitStack) -> Placement | None:
        with self._lock:
            if host.busy >= host.slots or host.lost:
                return None
            host.busy += 1
        held.callback(self._release, host)
        gpus: list[Gpu] = []
        for gpu in offer.gpus:
            if len(gpus) < count and (host.engine.allocates or lease(gpu.uuid, self._store, held)):
                gpus.append(gpu)
        if len(gpus) < count:
            return None
        return Placement(host, tuple(gpus), offer.devices, offer.roce)

    def _release(self, host: Host) -> None:
        with self._lock:
            host.busy -= 1


def _connect(host: Host) -> ExitStack:
    stack = ExitStack()
    stack.enter_context(host.engine.connect())
    return stack


def _opens_network(host: Host, spec: Command, *, roce: bool) -> bool:
    return roce and not spec.network and host.engine.has_images


def _without_opened_networks(
    offers: list[tuple[Host, Offer]], spec: Command
) -> list[tuple[Host, Offer]]:
    return [pair for pair in offers if not _opens_network(pair[0], spec, roce=pair[1].roce)]


def _without_exclusive_gpus(offers: list[tuple[Host, Offer]]) -> list[tuple[Host, Offer]]:
    return [pair for pair in offers if all(gpu.mode != "exclusive" for gpu in pair[1].gpus)]


def _requirements(job: Job) -> Sequence[str]:
    """Ranks that outnumber the GPUs of their node have to share them."""
    gpus = _gpu_count(job)
    if gpus and isinstance(job.spec, Test) and (job.spec.ranks or 0) > gpus * (job.spec.nodes or 1):
        return (*job.requires, SHARED_GPU)
    return job.requires


def _gpu_count(job: Job) -> int:
    wanted = any(Capability.parse(name).is_gpu for name in job.requires)
    return (job.spec.gpus or 1) if wanted and isinstance(job.spec, Command) else 0


def _has_ranks(job: Job) -> bool:
    return isinstance(job.spec, Test) and bool(job.spec.nodes or job.spec.ranks)
