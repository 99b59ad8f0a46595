"""Starts a job again when its host is lost, or takes its node away."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix.engines.log import Log, open_log
from linkmatrix.engines.task import HostLost, Preempted
from linkmatrix.execute.hosts import Hosts, Place
from linkmatrix.execute.work import Done, bare_result
from linkmatrix.plan.model import Job
from linkmatrix.results.model import JobResult, Status
from linkmatrix.store import tree

MOST_PREEMPTIONS = 3


@dataclass(frozen=True)
class Seat:
    """A place that a job shares with another, and how it waits for its turn there."""

    place: Place
    turn: Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class Attempt:
    job: Job
    seat: Seat | None
    log: Path
    files: Path
    tries: list[JobResult]


def until_answered(attempt: Attempt, hosts: Hosts, make: Callable[[Attempt, Log], Done]) -> Done:
    """What a host did to a job says nothing of the job, so it is tried again."""
    path, number, preemptions = attempt.log, 0, 0
    while True:
        number += 1
        try:
            with open_log(path) as log:
                return make(attempt, log)
        except (HostLost, Preempted) as error:
            preemptions += isinstance(error, Preempted)
            # Any other seat is kept: the job would wait for the very slot that it holds.
            if attempt.seat and isinstance(error, HostLost):
                attempt.seat.place.host.lose(error)
                attempt = replace(attempt, seat=None)
            if preemptions == MOST_PREEMPTIONS or not hosts.alive:
                return Done(bare_result(attempt.job, Status.ERROR, str(error)))
            # Its output must not count for metrics or known failures.
            earlier = path.rename(path.with_suffix(f".attempt-{number}.log"))
            with open_log(earlier) as log:
                log.say(f"error: {error}")
            with open_log(path) as log:
                log.say(f"trying again after an error of the host; see {earlier.name}")
            tree.remove(attempt.files)
