"""Follows a submitted job to its end, and tells the job's own result from the cluster's doing."""

import re
import time
from collections.abc import Callable
from threading import Event

from linkmatrix.engines.log import Log
from linkmatrix.engines.slurm.queue import Listed, NoAnswer, Queue
from linkmatrix.engines.task import Preempted
from linkmatrix.errors import InfrastructureError, Stopped

OUTAGE_SECONDS = 120  # long enough for a controller to restart, or its backup to take over
COMPLETING_SECONDS = 900
SCHEDULER_SECONDS = 180
SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 10

# A suspended job's clock and measurements are spoilt, so it starts afresh too.
TAKEN_AWAY = {
    "NODE_FAIL": "lost a node",
    "BOOT_FAIL": "lost a node",
    "SUSPENDED": "was suspended",
}
ENDED = {"COMPLETED", "FAILED", "OUT_OF_MEMORY", "TIMEOUT", "CANCELLED", "DEADLINE", "REVOKED"}
# Reasons for waiting that no amount of waiting ends.
HOPELESS = re.compile(
    r"Partition(Node|Time)Limit|BadConstraints|Invalid(Account|QOS)|\w+NotAllowed"
    r"|(QOS|Assoc)Max\w*Per(Job|Node)\w*|QOSMin\w+|.*requeued.held",
    re.I,
)


def follow(
    job_id: str, queue: Queue, notes: Log, stop: Event, catch_up: Callable[[], bool]
) -> Listed:
    """Gives the job's last listing. `catch_up` copies its output, and says if it has a result."""
    submitted = asked = answered = changed = time.monotonic()
    last: Listed | None = None
    while not stop.wait(SHORTEST_PAUSE):
        now = time.monotonic()
        # Most jobs are short, and a long one minds a late answer less.
        pause = min(max((now - changed) / 10, SHORTEST_PAUSE), LONGEST_PAUSE)
        if catch_up():
            pause = min(pause, 1)
        if now - asked < pause:
            continue
        asked = now
        try:
            job = queue.jobs(max(submitted, now - pause)).get(job_id)
        except NoAnswer:
            if time.monotonic() - answered > OUTAGE_SECONDS:
                raise
            continue
        answered = time.monotonic()
        if job is None:
            raise Preempted(f"Slurm job {job_id} vanished from the queue")
        if job != last:
            _note(job, last, notes)
            last, changed = job, now
        if _has_ended(job, now - changed):
            return job
    raise Stopped


def describe(job: Listed) -> str:
    return f"Slurm job {job.id}" + (f" on {job.nodes}" if job.nodes else "")


def _note(job: Listed, last: Listed | None, notes: Log) -> None:
    if job.nodes and not (last and last.nodes):
        notes.say(describe(job))
    elif job.state == "PENDING" and job.reason != "None":
        notes.say(f"Slurm job {job.id} waits: {job.reason}")


def _has_ended(job: Listed, unchanged_seconds: float) -> bool:
    if job.preempted:
        raise Preempted(f"{describe(job)} was pre-empted")
    if job.state in TAKEN_AWAY:
        raise Preempted(f"{describe(job)} {TAKEN_AWAY[job.state]}")
    if job.state == "COMPLETING" and unchanged_seconds > COMPLETING_SECONDS:
        raise Preempted(f"{describe(job)} is stuck in COMPLETING")
    # Said at first of a partition that is only down, too, until the scheduler's next pass.
    misfit = job.reason == "PartitionConfig" and unchanged_seconds > SCHEDULER_SECONDS
    if job.state == "PENDING" and (misfit or HOPELESS.fullmatch(job.reason)):
        raise InfrastructureError(f"Slurm would never start the job: {job.reason}")
    return job.state in ENDED
