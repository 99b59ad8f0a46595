"""What the history says of a run's jobs, in the words that all the reports use."""

from dataclasses import dataclass

from linkmatrix.report.verdict import counted
from linkmatrix.results.model import JobResult, Moment, Run

NEW, STILL, FIXED = _ORDER = ("New failure", "Still failing", "Fixed")


@dataclass(frozen=True, slots=True)
class Change:
    label: str
    words: str
    jobs: list[JobResult]


def changes(run: Run) -> list[Change]:
    """Jobs with the same story are together. The first run has nothing to tell."""
    found: dict[tuple[str, str], Change] = {}
    for job in run.jobs if run.earlier_runs else ():
        if change := change_of(job):
            found.setdefault((change.label, change.words), Change(change.label, change.words, []))
            found[change.label, change.words].jobs.append(job)
    return sorted(found.values(), key=lambda change: _ORDER.index(change.label))


def change_of(job: JobResult) -> Change | None:
    history = job.history
    if history and history.fixed and not job.flaky:
        return Change(FIXED, "failed the time before", [job])
    if not history or not history.failing_since:
        return None
    first, passed = history.failing_since, history.last_passed
    before = f"last passed in {_spelled(passed, first)}" if passed else "no pass is on record"
    if history.failing_runs == 1:
        now = _commits(first, passed)
        return Change(NEW, f"at {now}; {before}" if now else before, [job])
    since = f"{counted(history.failing_runs, 'run')} since {_spelled(first, passed)}"
    return Change(STILL, f"{since}; {before}", [job])


def flaky_tests(run: Run) -> list[tuple[JobResult, str]]:
    """Those that needed another try in this run, then those that did in a recent one."""
    found = []
    for job in run.jobs:
        words = [job.reason.removeprefix("flaky: ")] if job.flaky else []
        if (history := job.history) and history.flaky_runs and run.earlier_runs:
            runs = counted(history.recent_runs, "run")
            words.append(f"flaky in {history.flaky_runs} of its last {runs}")
        if job.flaky or words:
            found.append((job, "; ".join(words)))
    return sorted(found, key=lambda each: not each[0].flaky)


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
