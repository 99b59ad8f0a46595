"""Groups the failures that say the same thing.

What the history says of a run's jobs, in the words that all the reports use.
"""

import re
from dataclasses import dataclass

from linkmatrix.results.log import cause_among
from linkmatrix.results.model import CellResult, JobResult, Moment, Run
from linkmatrix.results.status import failures
from linkmatrix.text import counted

NEW, STILL, FIXED = _ORDER = ("New failure", "Still failing", "Fixed")


@dataclass(frozen=True, slots=True)
class HistoryChange:
    label: str
    words: str
    jobs: list[JobResult]


def changes(run: Run) -> list[HistoryChange]:
    """Jobs with the same story are together. The first run has nothing to tell."""
    found: dict[tuple[str, str], HistoryChange] = {}
    for job in run.jobs if run.earlier_runs else ():
        if change := change_of(job):
            found.setdefault(
                (change.label, change.words), HistoryChange(change.label, change.words, [])
            )
            found[change.label, change.words].jobs.append(job)
    return sorted(found.values(), key=lambda change: _ORDER.index(change.label))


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


# Addresses, times, process ids and temporary names differ between two showings of one fault.
_INCIDENTAL = re.compile(
    r"\b0x[0-9a-fA-F]+|(?<![\w.])\d+\.\d+ ?[mun]?s\b|(?<=[\[:=])\d+(?=\]|==)|(?<=\bpid )\d+"
    r"|/cc\w{6}\.|\btmpxft_\w+|/tmp\w{8}\b|\b[0-9a-f]{12,}\b"
)


@dataclass(frozen=True, slots=True)
class SharedMessage:
    message: str
    jobs: tuple[str, ...]


def shared_messages(run: Run) -> list[SharedMessage]:
    """The messages of two or more jobs, the commonest first."""
    groups = [[job for job, _ in group] for group in _groups(run) if group[1:]]
    return [
        SharedMessage(_message(jobs[0]) or jobs[0].reason, tuple(job.id for job in jobs))
        for jobs in sorted(groups, key=len, reverse=True)
    ]


def distinct_first(run: Run) -> list[tuple[JobResult, list[CellResult]]]:
    """The failures, one of each message first, so that a common one hides no other."""
    groups = _groups(run)
    return [group[0] for group in groups] + [each for group in groups for each in group[1:]]


def _groups(run: Run) -> list[list[tuple[JobResult, list[CellResult]]]]:
    groups: dict[tuple[str, ...], list[tuple[JobResult, list[CellResult]]]] = {}
    for job, cells in failures(run):
        # A bare "exit status 1" links only the runs of one command.
        said = [_INCIDENTAL.sub("", text)] if (text := _message(job)) else [job.name, job.reason]
        groups.setdefault((job.status, *said), []).append((job, cells))
    return list(groups.values())


def _message(job: JobResult) -> str:
    for finding in job.findings:
        if finding.fails:
            return finding.message
    if job.status == "error":
        return job.reason
    cases = (case.message for case in job.cases if case.is_red and case.message)
    return next(cases, None) or cause_among(job.excerpt)
