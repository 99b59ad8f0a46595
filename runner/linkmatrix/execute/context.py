"""What a job is given to work with, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from linkmatrix.engines.base import Engine, Mount
from linkmatrix.engines.log import Log
from linkmatrix.execute.cache import JobCache
from linkmatrix.execute.incremental import IncrementalBase
from linkmatrix.execute.known_failures import ByCell
from linkmatrix.hosts.pool import Placement
from linkmatrix.images.model import Image
from linkmatrix.plan.model import Job
from linkmatrix.results.causes import as_reason
from linkmatrix.results.model import Cause, JobResult, Status
from linkmatrix.sources.snapshot import Snapshot
from linkmatrix.spec.model import Command
from linkmatrix.store.store import Store, key_of


@dataclass(frozen=True)
class Output:
    """What a passed build leaves for the jobs that need it."""

    name: str
    folder: Path
    digest: str
    tree: Path | None = None  # the work tree, with `keep_tree`

    @property
    def mount(self) -> Mount:
        return Mount(self.folder, prefix(self.name), "read", self.digest)


@dataclass(frozen=True)
class JobOutcome:
    result: JobResult
    image: Image | None = None
    output: Output | None = None


@dataclass(frozen=True)
class JobContext:
    job: Job
    place: Placement
    store: Store
    memo: JobCache
    stop: Event
    folder: Path  # of the matrix file
    log: Log
    log_path: Path
    files_path: Path  # where a test's $RESULTS are kept
    image: Image | None
    source: Snapshot | None
    outputs: Mapping[str, Output]  # of all direct and indirect needs, by job id
    cache: Callable[[str, bool], Mount]  # by its name, and whether it starts empty
    vary: bool
    turn: Callable[[], AbstractContextManager[None]]  # held for each repetition of a test
    known: ByCell
    base: Snapshot | None = None  # the source from whose build an incremental one may start
    head_start: IncrementalBase | None = None
    seconds: float | None = None  # that it is expected to take
    share: Callable[[int], int] = lambda cores: cores
    # A test's tries that did not pass. They outlast an attempt that its host cut short.
    tries: list[JobResult] = field(default_factory=list)

    @property
    def engine(self) -> Engine:
        return self.place.host.engine

    def result(self, status: Status, reason: str = "", **fields: Any) -> JobResult:
        return bare_result(self.job, status, reason, incremental=bool(self.head_start), **fields)

    def failure(self, causes: Sequence[Cause], **fields: Any) -> JobResult:
        reason = as_reason(causes, fields.get("cases", ()))
        return self.result(Status.FAILED, reason, causes=tuple(causes), **fields)

    @property
    def trees(self) -> dict[str, Path]:
        """The kept work trees of its direct needs, by name."""
        if isinstance(self.job.spec, Command) and not self.job.spec.trees:
            return {}
        direct = (self.outputs[need] for need in self.job.needs if need in self.outputs)
        return {output.name: output.tree for output in direct if output.tree}

    @property
    def last_inputs_key(self) -> str:
        """Under it lie the inputs that the job last had, so that a miss can be explained."""
        return key_of(["last inputs", str(self.folder), self.job.id])

    def key(self, inputs: dict[str, Any]) -> str:
        key = key_of(inputs)
        if key_of(self.store.recall(self.last_inputs_key)) != key:
            self.store.remember(self.last_inputs_key, inputs)
        return key

    @property
    def inputs(self) -> dict[str, object]:
        """The part of a key that builds and checks have in common."""
        return {
            "engine": self.engine.identity(),
            "image": self.image and self.image.digest,
            "name": f"{self.job.kind} {self.job.name}",
            "needs": {
                output.name: [output.digest, self.engine.path(output.mount)]
                for output in self.outputs.values()
            },
        }


def prefix(build: str) -> str:
    return f"/opt/linkmatrix/{build}"


def gravest(results: Iterable[JobResult]) -> JobResult:
    """The first of those with the worst status."""
    return min(results, key=lambda result: list(Status).index(result.status))


def bare_result(job: Job, status: Status, reason: str, **fields: Any) -> JobResult:
    return JobResult(
        job.id,
        job.kind,
        job.name,
        job.values,
        status,
        reason,
        requires=job.requires,
        needs=job.needs,
        **fields,
    )
