"""What the history says of a run's jobs: which newly fail, still fail, are fixed or are flaky."""

from dataclasses import dataclass

from linkmatrix.report.migration import flaky_reason
from linkmatrix.results.model import JobResult, Moment, Run
from linkmatrix.text import counted

NEW = "New failure"
STILL = "Still failing"
FIXED = "Fixed"


@dataclass(frozen=True, slots=True)
class HistoryChange:
    label: str
    words: str
    jobs: list[JobResult]


def changes(run: Run) -> list[HistoryChange]:
    """Jobs with the same story are together. The first run has nothing to tell."""
    if not run.earlier_runs:
        return []
    found: dict[tuple[str, str], HistoryChange] = {}
    for job in run.jobs:
        if change := change_of(job):
            story = (change.label, change.words)
            found.setdefault(story, HistoryChange(*story, [])).jobs.append(job)
    return sorted(found.values(), key=lambda change: (NEW, STILL, FIXED).index(change.label))


def change_of(job: JobResult) -> HistoryChange | None:
    history = job.history
    if history and history.fixed and not job.flaky:
        return HistoryChange(FIXED, "failed the time before", [job])
    if not history or not history.failing_since:
        return None
    first, passed = history.failing_since, history.last_passed
    before = f"last passed in {_spelled(passed, first)}" if passed else "no pass is on record"
    if history.failing_runs == 1:
        now = _commits(first, passed)
        return HistoryChange(NEW, f"at {now}; {before}" if now else before, [job])
    since = f"{counted(history.failing_runs, 'run')} since {_spelled(first, passed)}"
    return HistoryChange(STILL, f"{since}; {before}", [job])


def flaky_tests(run: Run) -> list[tuple[JobResult, str]]:
    """Those that needed another try in this run, then those that did in a recent one."""
    found = []
    for job in sorted(run.jobs, key=lambda job: not job.flaky):
        words = [flaky_reason(job)] if job.flaky else []
        if run.earlier_runs and job.history and job.history.flaky_runs:
            runs = counted(job.history.recent_runs, "run")
            words.append(f"flaky in {job.history.flaky_runs} of its last {runs}")
        if words:
            found.append((job, "; ".join(words)))
    return found


def _spelled(moment: Moment, other: Moment | None) -> str:
    commits = _commits(moment, other)
    return f"run {moment.run} ({commits})" if commits else f"run {moment.run}"


def _commits(moment: Moment, other: Moment | None) -> str:
    """Of several sources, only those that moved between the two runs, if any did."""
    others = other.commits if other else {}
    moved = {name: commit for name, commit in moment.commits.items() if others.get(name) != commit}
    if len(distinct := set(moment.commits.values())) == 1:
        return f"commit {distinct.pop()[:12]}"
    return ", ".join(f"{name} {commit[:12]}" for name, commit in (moved or moment.commits).items())
