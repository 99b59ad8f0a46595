"""Asks Slurm's controller about jobs, and cancels them. Accounting (sacct) is never needed."""

import os
import subprocess
import time
from dataclasses import dataclass
from threading import Lock

from linkmatrix.engines.base import HostLost

ANSWER_SECONDS = 60
# A comment may hold anything, so it comes last.
FIELDS = "JobID:|,State:|,NodeList:|,PreemptTime:|,Reason:|,Comment:"


class NoAnswer(HostLost):
    """One of Slurm's commands failed."""


@dataclass(frozen=True)
class Listed:
    id: str
    state: str
    nodes: str
    preempt_time: str
    reason: str
    comment: str

    @property
    def preempted(self) -> bool:
        """True from the start of a grace time, in which the job may seem to end by itself."""
        return self.state == "PREEMPTED" or self.preempt_time[:1].isdigit()


def meddling_variables() -> list[str]:
    """The caller's defaults for Slurm's commands, and the settings of a job that it runs in."""
    prefixes = ("SBATCH_", "SCANCEL_", "SINFO_", "SQUEUE_", "SRUN_", "SLURM_", "PMIX_")
    return [
        name
        for name in os.environ
        if (name.startswith(prefixes) and not name.startswith("SLURM_CONF"))
        or name == "CUDA_VISIBLE_DEVICES"
    ]


def ask(*command: str) -> str:
    unwanted = meddling_variables()
    try:
        done = subprocess.run(
            command,
            env={name: value for name, value in os.environ.items() if name not in unwanted},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
            start_new_session=True,  # a second Ctrl-C must not kill the scancel of the first
        )
    except subprocess.TimeoutExpired as error:
        raise NoAnswer(f"Slurm does not answer {command[0]}") from error
    if done.returncode:
        raise NoAnswer(f"Slurm does not answer {command[0]}: {done.stderr.strip()}")
    return done.stdout


class Queue:
    """The caller's jobs. All that wait share one listing, since a controller serves many users."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._taken = float("-inf")
        self._listing: dict[str, Listed] | NoAnswer = {}

    def jobs(self, newer_than: float) -> dict[str, Listed]:
        with self._lock:
            if self._taken < newer_than:
                self._taken = time.monotonic()
                try:
                    self._listing = _list_jobs()
                except NoAnswer as error:
                    self._listing = error
            if isinstance(self._listing, NoAnswer):
                raise NoAnswer(*self._listing.args)
            return self._listing


def _list_jobs() -> dict[str, Listed]:
    text = ask("squeue", "--me", "--all", "--states=all", "--noheader", f"--Format={FIELDS}")
    rows = ([field.strip() for field in line.split("|", 5)] for line in text.splitlines())
    return {row[0]: Listed(*row) for row in rows if len(row) == 6}
