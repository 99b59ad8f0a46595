"""Names the upstream commit that brought a symbol for want of which head fails."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from linkmatrix import git
from linkmatrix.compare.jobs import Change
from linkmatrix.git import Commit
from linkmatrix.report.json import load_run
from linkmatrix.results import log
from linkmatrix.results.causes import cases_by_name
from linkmatrix.results.model import JobResult
from linkmatrix.workflows.backport.branch import Branch
from linkmatrix.workflows.backport.definitions import Place, definitions
from linkmatrix.workflows.backport.missing_names import MissingName, names_in, of_symbol
from linkmatrix.workflows.backport.picked import Picks
from linkmatrix.workflows.backport.verdict import Evidence

# Each name, and each step back to an older form of its definition, searches a whole commit.
MOST_NAMES, MOST_STEPS = 8, 8

_UNDEFINED_SYMBOL = "undefined-symbol"  # the link rule


def with_prerequisites(evidence: Evidence, branch: Branch, head_folder: Path) -> Evidence:
    """Each regression for a missing name gains a detail, where upstream has what head lacks."""
    found = evidence.comparison
    if branch.upstream is None or found is None or not found.regressions:
        return evidence
    jobs = load_run(head_folder).jobs
    in_log: dict[str, list[MissingName]] = {}
    names = []
    for change in found.regressions:
        job = next((job for job in jobs if _is_of(change, job)), None)
        if job and job.id not in in_log:
            in_log[job.id] = _in_log(job, head_folder)
        names.append([*_in_results(change, job), *in_log[job.id]] if job else [])
    search = _Search(branch, branch.upstream, evidence)
    sought = islice(dict.fromkeys(name for each in names for name in each), MOST_NAMES)
    origins = {name: commit for name in sought if (commit := search.origin(name))}
    regressions = []
    for change, own in zip(found.regressions, names, strict=True):
        details = dict.fromkeys(_detail(name, origins[name]) for name in own if name in origins)
        regressions.append(replace(change, details=(*details, *change.details)))
    return replace(evidence, comparison=replace(found, regressions=tuple(regressions)))


def _detail(missing: MissingName, origin: Commit) -> str:
    return (
        f"head lacks {missing.name}, which came with upstream's {origin.sha[:12]}: {origin.subject}"
    )


def _is_of(change: Change, job: JobResult) -> bool:
    same = (job.kind, job.name, job.values) == (change.kind, change.job, change.values)
    return same and bool(job.causes)


def _in_log(job: JobResult, folder: Path) -> list[MissingName]:
    if job.kind == "check" or job.log is None or not (folder / job.log).is_file():
        return []
    return list(dict.fromkeys(names_in(log.lines(folder / job.log))))


def _in_results(change: Change, job: JobResult) -> Iterator[MissingName]:
    if case := cases_by_name(job.cases).get(change.case or ""):
        yield from names_in(f"{case.message}\n{case.detail}".splitlines())
    for finding in job.findings:
        if finding.fails and finding.rule == _UNDEFINED_SYMBOL:
            yield from map(of_symbol, finding.symbols)


class _Search:
    def __init__(self, branch: Branch, upstream: str, evidence: Evidence) -> None:
        self._branch, self._repository = branch, branch.repository
        self._picks = Picks(branch.repository, (branch.base, branch.head), upstream)
        # Upstream may have dropped the name since, but had it where the last pick was made.
        named = [name for commit in evidence.commits for name in commit.upstream]
        last = git.find_commit(self._repository, named[-1]) if named else None
        self._starts = [upstream]
        if last and git.is_ancestor(self._repository, last, upstream):
            self._starts.append(last)

    def origin(self, missing: MissingName) -> Commit | None:
        """None where head has it, as when only an #include or a link flag is missing."""
        tested = self._branch.tested
        on_head = definitions(tested.repository, tested.head, missing)
        if any(place.in_header for place in on_head):
            return None
        for start in self._starts:
            if found := self._first_with(missing, start, only_headers=bool(on_head)):
                return None if self._is_on_head(found) else found
        return None

    def _first_with(self, missing: MissingName, at: str, *, only_headers: bool) -> Commit | None:
        """Goes back from edit to edit of the definition, until a commit's parent has none."""
        latest = None
        for _ in range(MOST_STEPS):
            places = definitions(self._repository, at, missing)
            places = [place for place in places if place.in_header or not only_headers]
            if not places:
                return latest
            latest = self._last_edit(at, places[0])
            if latest is None or not latest.parents or self._is_on_head(latest):
                return latest
            at = latest.parents[0]
        return None

    def _last_edit(self, at: str, place: Place) -> Commit | None:
        line = f"-L{place.line},{place.line}"
        options = ("--porcelain", "-w", "--no-textconv", "--no-ignore-revs-file", line)
        known = (f"^{self._branch.base}", f"^{self._branch.head}")
        said = git.lines(self._repository, "blame", *options, at, *known, "--", place.path)
        return git.commit(self._repository, said[0].split()[0]) if said else None

    def _is_on_head(self, commit: Commit) -> bool:
        ends = (self._branch.base, self._branch.head)
        is_ancestor = any(git.is_ancestor(self._repository, commit.sha, end) for end in ends)
        return is_ancestor or commit in self._picks
