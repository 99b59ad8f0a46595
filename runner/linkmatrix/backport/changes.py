"""What became of one job, and of each of its test cases, between base and head."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from linkmatrix.backport import symptoms
from linkmatrix.backport.matching import Pair
from linkmatrix.linkcheck.checker import CLASSNAME
from linkmatrix.report.cases import is_red
from linkmatrix.results.model import Case, JobResult, Kind, Status

Category = Literal["regressions", "fixes", "still_failing", "missing"]
RED = (Status.FAILED, Status.KNOWN)
RAN = (Status.PASSED, *RED)

_CaseKey = tuple[str, str, int]  # the number tells apart cases of one name


@dataclass(frozen=True, slots=True)
class Change:
    name: str  # the job's name, then `::` and the case's where there is one
    values: Mapping[str, str]
    kind: Kind | Literal["abi"]
    job: str
    case: str | None
    cells: tuple[str, ...]
    base: str  # a status, a case's outcome, or `missing`
    head: str
    details: tuple[str, ...] = ()
    excerpt: tuple[str, ...] = ()
    symptoms: tuple[str, ...] = ()  # two failures that share one are the same failure
    incremental: bool = False  # whether head's job is a build that started from base's work tree


def job_changes(pair: Pair) -> Iterator[tuple[Category, Change]]:
    base, head = pair.base, pair.head
    before = base.status if base else None
    if before == Status.ERROR or (head and head.status == Status.ERROR):
        return
    if head is None or head.status not in RAN:
        if before in RAN and pair.job.kind != "image":
            yield "missing", of_job(pair, details=(head.reason,) if head else ())
        return
    old, new = _cases(base), _cases(head)
    parts = [*_finding_changes(pair), *_case_changes(pair, old, new)]
    yield from parts
    had_red_case = any(map(is_red, old.values()))
    if head.status == Status.PASSED:
        if before in RED and not had_red_case:
            yield "fixes", of_job(pair)
        yield from _lost_measurements(pair)
        return
    whole = of_job(pair, (head.reason,), (symptoms.of_job(head),), head.excerpt)
    if fails_as_a_whole(head):
        # A failure that the matrix does not excuse is new beside one that it does.
        as_before = before in (head.status, Status.FAILED) and not had_red_case
        yield "still_failing" if as_before or before == Status.BLOCKED else "regressions", whole
    elif base and "regressions" not in dict(parts) and _ends_worse(base, head):
        yield "regressions", whole


def fails_as_a_whole(job: JobResult) -> bool:
    """Whether the job failed with no case or finding that says where."""
    return job.status in RED and not _findings(job) and not any(map(is_red, _cases(job).values()))


def _ends_worse(base: JobResult, head: JobResult) -> bool:
    """Whether head has a new fault, though its red cases and findings are those of base."""
    if head.status != Status.FAILED or base.status not in RED or fails_as_a_whole(base):
        return False
    if base.status == Status.KNOWN:
        return True
    return head.kind == "test" and not symptoms.beside_cases(head) <= symptoms.beside_cases(base)


def _lost_measurements(pair: Pair) -> Iterator[tuple[Category, Change]]:
    old, new = (
        [(metric.name, point.x) for metric in job.metrics for point in metric.points] if job else []
        for job in (pair.base, pair.head)
    )
    lost = (name if x is None else f"{name} at {x:.10g}" for name, x in Counter(old) - Counter(new))
    if details := tuple(f"it no longer measures {each}" for each in lost):
        yield "missing", of_job(pair, details)


def _finding_changes(pair: Pair) -> Iterator[tuple[Category, Change]]:
    old, found = _findings(pair.base), _findings(pair.head)
    if pair.base and pair.base.status == Status.BLOCKED:
        old = found
    groups: dict[Category, dict[str, str]] = {
        "regressions": {key: text for key, text in found.items() if key not in old},
        "still_failing": {key: text for key, text in found.items() if key in old},
    }
    for category, group in groups.items():
        if group:
            yield category, of_job(pair, tuple(group.values()), tuple(group))


def _findings(job: JobResult | None) -> dict[str, str]:
    if job is None or job.status not in RED:
        return {}
    return {
        symptoms.of_finding(finding): f"{finding.rule}: {finding.message}"
        for finding in job.findings
        if finding.severity == "error" and not finding.ignored
    }


def _case_changes(
    pair: Pair, old: Mapping[_CaseKey, Case], new: Mapping[_CaseKey, Case]
) -> Iterator[tuple[Category, Change]]:
    # A base that broke before it reported any case cannot tell which of them are new failures.
    broken = pair.base is not None and pair.base.status in (*RED, Status.BLOCKED)
    broken = broken and not old and not _findings(pair.base)
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        was_red = is_red(before) if before else broken
        category: Category
        if after and is_red(after):
            category = "still_failing" if was_red else "regressions"
        elif before is None or before.outcome == "skipped":
            continue
        elif after is None or after.outcome == "skipped":
            category = "missing"
        elif was_red:
            category = "fixes"
        else:
            continue
        yield category, _of_case(pair, key, before, after)


def _cases(job: JobResult | None) -> dict[_CaseKey, Case]:
    """The job's cases, but for a check's rules, whose findings tell more."""
    seen = Counter[tuple[str, str]]()
    cases = {}
    for case in job.cases if job else ():
        if job and job.kind == "check" and case.classname == CLASSNAME:
            continue
        seen[case.classname, case.name] += 1
        cases[case.classname, case.name, seen[case.classname, case.name]] = case
    return cases


def of_job(
    pair: Pair,
    details: tuple[str, ...] = (),
    symptoms: tuple[str, ...] = (),
    excerpt: tuple[str, ...] = (),
) -> Change:
    job = pair.job
    base, head = (side.status.value if side else "missing" for side in (pair.base, pair.head))
    place = (job.name, job.values, job.kind, job.name, None, pair.cells)
    details = tuple(filter(None, details))
    return Change(*place, base, head, details, excerpt, symptoms, job.incremental)


def _of_case(pair: Pair, key: _CaseKey, before: Case | None, after: Case | None) -> Change:
    job = pair.job
    name = ".".join(filter(None, key[:2])) + (f" ({key[2]})" if key[2] > 1 else "")
    base, head = (side.outcome if side else "missing" for side in (before, after))
    place = (f"{job.name}::{name}", job.values, job.kind, job.name, name, pair.cells)
    details = (after.message,) if after and after.message else ()
    return Change(*place, base, head, details, symptoms=(name,))
