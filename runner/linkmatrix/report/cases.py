"""The test cases that stand for a run. They are never greener than the run itself."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from linkmatrix.report.verdict import exit_status, headline
from linkmatrix.results.model import Case, CauseKind, JobResult, Outcome, Run, Status

_OUTCOMES: dict[Status, Outcome] = {
    Status.FAILED: "failed",
    Status.ERROR: "error",
    Status.BLOCKED: "skipped",  # the job that blocked it is the red one
    Status.KNOWN: "skipped",
    Status.SKIPPED: "skipped",
    Status.PASSED: "passed",
}
_SHOWN_BY_CASES = (CauseKind.CASE, CauseKind.FINDING, CauseKind.EXIT_STATUS)


def job_cases(job: JobResult) -> tuple[Case, ...]:
    """The job's own cases, and one for the job itself unless they show how it ended."""
    cases = job.cases
    if job.status == Status.KNOWN:
        cases = tuple(_excused(case, job) if case.is_red else case for case in cases)
    return cases if _cases_show_status(job) else (*cases, _whole_job(job))


def run_cases(run: Run) -> tuple[Case, ...]:
    """A case for each fault of the run as a whole."""
    faults = [("run", error) for error in run.errors]
    if run.interrupted:
        faults.append(("interrupted", "the run was interrupted"))
    if not faults and exit_status(run) != 0:
        outcomes = {case.outcome for job in run.jobs for case in job_cases(job)}
        if "passed" in outcomes and outcomes.isdisjoint({"failed", "error"}):
            faults.append(("run", f"the run did not pass: {headline(run).lower()}"))
    return tuple(Case("linkmatrix", name, "error", message) for name, message in faults)


def totals(run: Run) -> dict[str, int]:
    return count_outcomes(chain(run_cases(run), *map(job_cases, run.jobs)))


def count_outcomes(cases: Iterable[Case]) -> dict[str, int]:
    counts = Counter[str](case.outcome for case in cases)
    return {outcome: counts[outcome] for outcome in ("passed", "failed", "error", "skipped")}


def _cases_show_status(job: JobResult) -> bool:
    outcomes = {case.outcome for case in job.cases}
    match job.status:
        case Status.PASSED:
            return bool(outcomes) and not job.flaky
        case Status.FAILED | Status.KNOWN:
            if any(cause.kind not in _SHOWN_BY_CASES for cause in job.causes):
                return False
            return not outcomes.isdisjoint({"failed", "error"})
        case Status.ERROR:
            return "error" in outcomes
        case _:
            return outcomes == {"skipped"}


def _whole_job(job: JobResult) -> Case:
    findings = [f"{each.rule}: {each.message}" for each in job.findings if not each.ignored]
    return Case(
        classname=job.id,
        name=f"{job.name} (flaky)" if job.flaky and job.cases else job.name,
        outcome=_OUTCOMES[job.status],
        message=_reason(job),
        detail="\n".join([*findings, *job.excerpt]),
        seconds=0.0 if job.cases else job.seconds,
    )


def _excused(case: Case, job: JobResult) -> Case:
    detail = f"{case.message}\n{case.detail}".strip()
    return replace(case, outcome="skipped", message=_reason(job), detail=detail)


def _reason(job: JobResult) -> str:
    label = {Status.KNOWN: "known failure", Status.BLOCKED: "blocked"}.get(job.status)
    return f"{label}: {job.reason}" if label and not job.reason.startswith(label) else job.reason
