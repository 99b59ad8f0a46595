"""What the history keeps of one job in one run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from linkmatrix.results.metrics import medians
from linkmatrix.results.model import JobResult, Moment, Run, Status

Measured = Mapping[tuple[str, str], Mapping[float | None, float]]  # by name and unit, then x


@dataclass(frozen=True, slots=True)
class Entry:
    job: str  # its kind, name and values, which outlast its id
    variant: str  # tells apart the jobs of one run that agree in all three
    moment: Moment
    status: Status
    flaky: bool
    hardware: str
    metrics: Measured


class Row(NamedTuple):
    """An entry as it comes from the file. Of most, nobody asks for what would need decoding."""

    run: str
    started: str
    status: str
    flaky: int
    commits: str
    hardware: str
    metrics: str

    def moment(self) -> Moment:
        return Moment(self.run, self.started, dict(json.loads(self.commits)))

    def measured(self) -> Measured:
        return {(name, unit): dict(points) for name, unit, points in json.loads(self.metrics)}


def entries_of(run: Run) -> list[Entry]:
    jobs = {job.id: job for job in run.jobs}
    return [_entry(run, job, _needs(job, jobs)) for job in run.jobs]


def _entry(run: Run, job: JobResult, needs: list[JobResult]) -> Entry:
    commits = {each.name: each.commit for each in [*needs, job] if each.commit}
    return Entry(
        job=json.dumps([job.kind, job.name, dict(job.values)], sort_keys=True),
        variant=json.dumps([sorted(need.name for need in needs), sorted(job.requires)]),
        moment=Moment(run.id, run.started, commits),
        status=job.status,
        flaky=job.flaky,
        hardware=", ".join(filter(None, (job.cpu, job.gpu, job.driver and f"driver {job.driver}"))),
        metrics={(metric.name, metric.unit): medians(metric) for metric in job.metrics},
    )


def _needs(job: JobResult, jobs: Mapping[str, JobResult]) -> list[JobResult]:
    """Direct and indirect."""
    found: dict[str, JobResult] = {}
    todo = list(job.needs)
    while todo:
        if (need := todo.pop()) in jobs and need not in found:
            found[need] = jobs[need]
            todo += jobs[need].needs
    return list(found.values())
