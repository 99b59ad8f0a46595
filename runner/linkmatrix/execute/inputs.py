"""The sources and caches of one run."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock

from linkmatrix.engines.base import Mount
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.lock.verify import LockedInputs
from linkmatrix.plan.model import Job, source_of
from linkmatrix.sources.snapshot import Snapshot, snapshot
from linkmatrix.spec.model import Source
from linkmatrix.store import tree
from linkmatrix.store.store import Store
from linkmatrix.user_input import real_path


class Sources:
    """Each source is read once, before any job, so that an edit mid-run reaches no cell."""

    def __init__(
        self, jobs: Sequence[Job], folder: Path, store: Store, locked: LockedInputs | None = None
    ) -> None:
        self.locked = locked
        # By job, since the command line may give one job the very source that another locks.
        self._pins = locked.pins if locked else {}
        self._taken: dict[tuple[Source, str | None], Snapshot | InfrastructureError] = {}
        for job in jobs:
            source, pin = source_of(job), self._pins.get(job.id)
            if source is None or (source, pin) in self._taken:
                continue
            if job.kind == "image" and not (folder / str(source.dir) / "Dockerfile").is_file():
                raise InputError(f"image {job.name}: there is no {source.dir}/Dockerfile")
            try:
                self._taken[source, pin] = snapshot(source, folder, store, pin)
            except InputError as error:
                why = f": cannot take the source as it is locked ({pin[:12]})" if pin else ""
                raise InputError(f"{job.kind} {job.name}{why}: {error}") from error
            except InfrastructureError as error:  # only the jobs that want it are lost
                self._taken[source, pin] = error
        for job in jobs:
            if job.kind == "image":
                self._require_own_recipe(job)

    def of(self, job: Job) -> Snapshot | None:
        source = source_of(job)
        taken = self._taken[source, self._pins.get(job.id)] if source else None
        if isinstance(taken, InfrastructureError):
            raise InfrastructureError(str(taken))
        return taken

    def _require_own_recipe(self, job: Job) -> None:
        """These two are read on this machine, so a link would bring in what no digest covers."""
        source = source_of(job)
        context = self._taken[source, None] if source else None
        if not isinstance(context, Snapshot):
            return
        for name in ("Dockerfile", ".dockerignore"):
            path = context.path / name
            if not real_path(path).is_relative_to(context.path):
                raise InputError(
                    f"image {job.name}: {context.origin}/{name} is a link to {path.readlink()}, "
                    "which is not taken into a source: put the file itself there"
                )


class Caches:
    """The store's lasting folders, or stand-ins in `scratch` that end with the run."""

    def __init__(self, store: Store, scratch: Path, *, trusted: bool, empty: bool) -> None:
        self._store, self._scratch = store, scratch
        self._trusted, self._empty = trusted, empty
        self._lock = Lock()

    def mount(self, build: str, name: str, empty: bool) -> Mount:
        inside, empty = f"/cache/{name}", empty or self._empty
        if self._trusted and not empty:
            return Mount(self._store.area("caches", name), inside, "write", lasting=name)
        # Apart for each build, or an untrusted source could taint the output of a trusted one.
        stand_in = self._scratch / build / ("empty" if empty else "copied") / name
        with self._lock:
            if not stand_in.exists():
                stand_in.mkdir(parents=True)
                if not empty:
                    with suppress(OSError):  # another run may be trimming the cache
                        tree.copy(self._store.area("caches", name), stand_in)
        return Mount(stand_in, inside, "write", throwaway=True, seed=None if empty else name)
