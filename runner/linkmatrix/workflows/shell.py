"""Opens a shell where a job runs: its image, its variables, its needs, and what it left."""

import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from linkmatrix.engines.base import Mount
from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.execute.context import JobContext
from linkmatrix.execute.jobs import build, script
from linkmatrix.execute.jobs.script import make_task
from linkmatrix.hosts.hardware import Lacking
from linkmatrix.plan.model import Job, Plan
from linkmatrix.plan.select import subset
from linkmatrix.spec.model import Build, Command
from linkmatrix.text import suggestion
from linkmatrix.workflows.run import Runner


def choose(plan: Plan, words: str) -> Job:
    """By its id, or by its name where only one selected job has that."""
    jobs = [job for job in plan.jobs if job.kind != "image"]
    found = [job for job in jobs if job.id == words]
    found = found or [job for job in jobs if words in (job.name, f"{job.kind}:{job.name}")]
    if not found:
        names = [name for job in jobs for name in (job.name, job.id)]
        raise InputError(f"no selected job is {words!r}; {suggestion(words, names)}")
    if found[1:]:
        ids = "".join(f"\n  {job.id}" for job in found[:20])
        raise InputError(f"{len(found)} jobs are named {words}; give an id, or --where:{ids}")
    return found[0]


def open_shell(runner: Runner, plan: Plan, job_id: str, say: Callable[[str], None]) -> int:
    """Runs what the job needs first. Gives the shell's exit status."""
    record = runner.record(subset(plan, [job_id]), trusted=False)
    *needs, job = record.plan.jobs
    with runner.prepared(record) as (jobs,), runner.store.scratch() as scratch:
        jobs = replace(jobs, folder=lambda: scratch)
        (scratch / "logs").mkdir()
        runner.perform(jobs, needs)
        if held := jobs.held_back(job):
            raise InfrastructureError(f"cannot open {job.id}: {held.result.reason}")
        try:
            with jobs.hosts.place(job, jobs.image(job)) as place:
                return _attend(jobs.work(job, place, Log(io.BytesIO()), Path(), Path()), say)
        except Lacking as lack:
            raise InfrastructureError(f"cannot open {job.id}: it {lack}") from lack


def _attend(work: JobContext, say: Callable[[str], None]) -> int:
    spec = work.job.spec if isinstance(work.job.spec, Command) else Command(run="true")
    with work.store.scratch() as scratch:
        for name in ("out", "results"):
            (scratch / name).mkdir()
        own = {"RESULTS": Mount(scratch / "results", "/results", "write")}
        if isinstance(spec, Build):
            own = build.own_folders(work, spec, scratch / "out")
        task = make_task(work, spec, scratch, own)
        if script.restore(work, spec, scratch):
            say("This is a copy of the work tree in which it failed.")
            task = replace(task, workdir=replace(task.workdir, digest=None))
        say(f'{work.job.id}: `eval "$RUN"` runs its script. Nothing done here is kept.')
        env = {**task.env, "RUN": f"(set -euo pipefail\n{spec.run}\n)"}
        task = replace(
            task,
            script="exec bash",
            env=env,
            timeout=None,
            nodes=None,
            ranks=None,
            interactive=True,
        )
        return work.engine.run(task, work.log, work.stop).status
