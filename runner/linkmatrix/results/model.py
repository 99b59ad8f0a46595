"""The results of a run, as frozen values. Their fields are the fields of report.json."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from linkmatrix.results.output_diff import OutputDiff
from linkmatrix.results.slowdowns import Ingredient, Slowdown

Kind = Literal["image", "build", "check", "test"]
Outcome = Literal["passed", "failed", "error", "skipped"]
Severity = Literal["error", "warning"]

RULE_CLASSNAME = "linkcheck"  # of the case that stands for each rule of a link check


class Status(StrEnum):
    """How a job, a cell or a run ended, worst first."""

    FAILED = "failed"
    ERROR = "error"
    BLOCKED = "blocked"
    KNOWN = "known"
    SKIPPED = "skipped"
    PASSED = "passed"


_WORST_FIRST = list(Status)


def worst(statuses: Iterable[Status]) -> Status:
    """The worst of the statuses. None at all is `skipped`: nothing passes empty."""
    return min(statuses, key=_WORST_FIRST.index, default=Status.SKIPPED)


@dataclass(frozen=True, slots=True)
class Case:
    """One JUnit test case."""

    classname: str
    name: str
    outcome: Outcome
    message: str = ""
    detail: str = ""
    seconds: float = 0.0

    @property
    def is_red(self) -> bool:
        return self.outcome in ("failed", "error")


@dataclass(frozen=True, slots=True)
class Finding:
    """What one link-check rule says of one file."""

    rule: str
    severity: Severity
    file: str
    message: str
    ignored: str | None = None  # the reason of the policy's `ignore` entry that excuses it
    symbols: tuple[str, ...] = ()  # all at fault, where each is a fault of its own

    @property
    def fails(self) -> bool:
        return self.severity == "error" and not self.ignored


class CauseKind(StrEnum):
    EXIT_STATUS = "exit-status"  # the script's own verdict
    CRASH = "crash"  # a signal, or a program that could not be started
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out-of-memory"
    FOLDER_REPLACED = "folder-replaced"
    SECRET_WRITTEN = "secret-written"
    CASE = "case"
    FINDING = "finding"
    JUNIT_MISSING = "junit-missing"
    JUNIT_UNREADABLE = "junit-unreadable"
    METRIC_MISSING = "metric-missing"
    METRIC_UNREADABLE = "metric-unreadable"
    METRIC_BOUND = "metric-bound"
    SLOWDOWN = "slowdown"
    UNEXPECTED_PASS = "unexpected-pass"  # of a strict known failure
    NOT_REPRODUCIBLE = "not-reproducible"


@dataclass(frozen=True, slots=True)
class Cause:
    """One reason for which a job failed."""

    kind: CauseKind
    subject: str  # which one of its kind, such as a case's name; the same in every run
    message: str
    known: str | None = None  # the reason of the `known_failures` entry that excuses it
    flaky: bool = False  # a case that passed in another try


@dataclass(frozen=True, slots=True)
class Point:
    x: float | None
    value: float  # the median, where the test was repeated
    samples: tuple[float, ...] = ()  # one for each repetition


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    unit: str
    better: Literal["lower", "higher"] | None
    points: tuple[Point, ...]
    threshold: float = 0.1  # the least change, as a fraction, that counts as one
    series: str = ""  # its name then ends in this, in brackets
    x_name: str = ""
    x_unit: str = ""
    accept: tuple[str, ...] = ()  # the runs whose slowdowns are accepted


@dataclass(frozen=True, slots=True)
class Variable:
    """An export that is no function."""

    name: str  # as in `exports`
    kind: str  # object, tls, or other for a symbol with no type
    size: int


@dataclass(frozen=True, slots=True)
class Library:
    """What a shared library offers and asks for, so that two reports can be compared."""

    file: str  # relative to the build's output
    soname: str | None
    needed: tuple[str, ...]
    exports: tuple[str, ...]
    needed_versions: tuple[str, ...]  # such as GLIBC_2.34
    device_code: tuple[str, ...]
    variables: tuple[Variable, ...] | None = None  # None in a report of version 0.1
    digest: str = ""  # of the file; empty inside a wheel or a jar
    debug_info: bool = False
    profile_versions: tuple[str, ...] = ()  # needed only for calls that a coverage runtime makes
    weak_cxx: tuple[str, ...] = ()  # the exports that may be inline, or instances of templates


@dataclass(frozen=True, slots=True)
class Moment:
    """A run, as one job saw it."""

    run: str
    started: str
    commits: Mapping[str, str]  # of its source and those of the builds that it needs, by job name


@dataclass(frozen=True, slots=True)
class Trend:
    """A metric at one x over the latest runs, on one kind of hardware."""

    metric: str
    unit: str
    x: float | None
    hardware: str
    points: tuple[tuple[str, str, float], ...]  # run, its start, value; oldest first
    steps: tuple[str, ...] = ()  # the runs that first showed a confirmed slowdown


@dataclass(frozen=True, slots=True)
class JobHistory:
    """Only the runs in which a job passed or failed count, this one included."""

    recent_runs: int
    flaky_runs: int  # of the recent ones
    fixed: bool = False
    failing_runs: int = 0
    failing_since: Moment | None = None
    last_passed: Moment | None = None  # of a job that fails now
    trends: tuple[Trend, ...] = ()
    commits: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by run of a trend


@dataclass(frozen=True, slots=True)
class JobResult:
    id: str
    kind: Kind
    name: str
    values: Mapping[str, str]
    status: Status
    reason: str = ""
    cached: bool = False
    seconds: float = 0.0
    log: str | None = None  # relative to the run's folder
    excerpt: tuple[str, ...] = ()  # the telling lines of the log of a job that did not pass
    findings: tuple[Finding, ...] = ()
    metrics: tuple[Metric, ...] = ()
    cases: tuple[Case, ...] = ()  # what the job itself reported; none for a build or an image
    requires: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # job ids
    output: str | None = None  # the digest of a build's output, or of an image
    libraries: tuple[Library, ...] = ()  # in a build's output
    files: tuple[str, ...] | None = None  # of a build's output; None in a report of version 0.1
    diffs: tuple[OutputDiff, ...] = ()  # of a build's output against base's
    abi_ignore: tuple[str, ...] = ()
    build_seconds: float = 0.0  # what a build took when it ran, even if it was cached this time
    host: str = ""
    cpu: str = ""  # of a test with metrics
    gpu: str = ""
    driver: str = ""
    source: str | None = None  # the digest of its source
    commit: str | None = None  # of its git source, or of the checkout that its folder lies in
    flaky: bool = False  # it failed, and passed when tried again
    provenance: str | None = None  # of a build: its in-toto statement, relative to the run's folder
    history: JobHistory | None = None
    incremental: bool = False  # a build that started from the work tree of another commit
    started: bool = True  # unless a need held it back, or the run ended first
    causes: tuple[Cause, ...] = ()  # of a job that ran, and failed or is known
    instrumented: bool = False  # a build that was compiled to measure coverage
    ingredients: tuple[Ingredient, ...] = ()  # of a test whose metrics are judged; itself last
    slowdowns: tuple[Slowdown, ...] | None = None  # None unless it was held against a history


def cell_status(jobs: Iterable[JobResult]) -> Status:
    """An image that is there proves nothing about a cell."""
    return worst(job.status for job in jobs if job.kind != "image" or job.status != Status.PASSED)


@dataclass(frozen=True, slots=True)
class CellResult:
    id: str
    values: Mapping[str, str]
    status: Status
    jobs: tuple[str, ...]
    rerun: str = ""  # the shell command that runs this cell again
    left_out: tuple[str, ...] = ()  # the names of its jobs that --only, --job or --failed left out


@dataclass(frozen=True, slots=True)
class Exclusion:
    """A cell that was left out, and why."""

    values: Mapping[str, str]
    reason: str


@dataclass(frozen=True, slots=True)
class Shard:
    index: int  # from 1
    count: int
    plan: str  # a digest of the whole plan, the same in all its shards
    positions: tuple[int, ...] = ()  # where its cells stand in the whole plan


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    status: Status
    started: str  # ISO 8601, UTC
    seconds: float
    cells: tuple[CellResult, ...]
    jobs: tuple[JobResult, ...]
    axes: tuple[str, ...] = ()  # the variables that tell cells apart, in the matrix's order
    excluded: tuple[Exclusion, ...] = ()
    errors: tuple[str, ...] = ()  # faults of the run as a whole, such as an unmet --require
    notes: tuple[str, ...] = ()  # what a reader must know, such as that no container was used
    interrupted: bool = False
    context: Mapping[str, str] = field(default_factory=dict)  # engine, profile, GPU and the like
    required: tuple[str, ...] = ()  # capabilities, of which each must have been tested
    shard: Shard | None = None
    sources: Mapping[str, str] = field(default_factory=dict)  # digests, by a hash of their entry
    earlier_runs: int | None = None  # in the history; None where this run was not recorded
    has_tests: bool = False  # whether the matrix has any, selected or not
