"""Makes the images of a plan, and nothing else of it."""

from dataclasses import dataclass, replace

from linkmatrix.engines.task import Image
from linkmatrix.errors import InfrastructureError
from linkmatrix.execute.runner import Runner
from linkmatrix.lock.images import cpu_of
from linkmatrix.plan import narrow
from linkmatrix.plan.model import Job, Plan
from linkmatrix.results.model import Status
from linkmatrix.spec.model import Profile


@dataclass(frozen=True)
class Made:
    job: Job
    cpu: str
    image: Image


def make_images(runner: Runner, plan: Plan) -> list[Made]:
    """None under the host engine. The plan's profile has chosen the cells, and has no other say."""
    record = runner.record(replace(narrow(plan, kinds=["image"]), profile=Profile()))
    if not record.plan.jobs:
        return []
    with runner.prepared(record) as (jobs,):
        runner.perform(jobs, record.plan.jobs)
        engines = {host.name: host.engine for host in jobs.hosts.all}
        made = []
        for job in record.plan.jobs:
            result, image = record.done[job.id].result, record.done[job.id].image
            if result.status != Status.PASSED or not image or not result.host:
                log = f"\nIts log is {record.folder() / result.log}" if result.log else ""
                raise InfrastructureError(f"{job.id}: {result.reason}{log}")
            made.append(Made(job, cpu_of(engines[result.host]), image))
    return made
