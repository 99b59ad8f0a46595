"""The Apptainer engine with Slurm, which chooses the nodes and GPUs."""

import shutil
import socket
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from threading import Event

from linkmatrix.engines.apptainer.engine import ApptainerEngine
from linkmatrix.engines.apptainer.launch import LIMITS, Isolation, Launch
from linkmatrix.engines.base import Exit, Task
from linkmatrix.engines.log import Log
from linkmatrix.engines.slurm.nodes import nodes_of, sizes_with
from linkmatrix.engines.slurm.queue import Queue, ask
from linkmatrix.engines.slurm.request import cpus_for, gres_for, sbatch_options, srun_prefix
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.spec.hosts import Slurm
from linkmatrix.store.store import Store, key_of

COMMANDS = ("sbatch", "scancel", "sinfo", "squeue", "srun")
MOST_SLOTS = 32  # unless the host states its own: sites limit the jobs that one user may queue


class SlurmEngine(ApptainerEngine):
    allocates = True
    advice = replace(
        ApptainerEngine.advice,
        no_gpu="give the host's `slurm` entry a `gres`, such as gpu:4; "
        "`sinfo -o '%P %G'` lists them",
        broken_gpu="see that `gres` and `partition` match `sinfo -o '%P %G'`, and that "
        "nvidia-smi works in a job there",
    )

    def __init__(self, site: Slurm, store: Store) -> None:
        super().__init__(store)
        self._site, self._queue = site, Queue()
        self._place = "linkmatrix-" + key_of([socket.gethostname(), str(store.root)])[:16]
        self._owner = f"{self._place}-{uuid.uuid4().hex}"
        self._withheld: set[str] = set()

    @contextmanager
    def connect(self) -> Iterator[None]:
        if not find_spec("submitit"):
            raise InfrastructureError("Slurm needs submitit: pip install 'linkmatrix[slurm]'")
        if missing := [command for command in COMMANDS if not shutil.which(command)]:
            raise InfrastructureError(f"Slurm needs {missing[0]}, and PATH has none")
        if set("%\\\"'\n") & set(str(self._store.root)):
            raise InfrastructureError(
                f"Slurm cannot write to a path with %, \\ or quotes: {self._store.root}"
            )
        with super().connect(), self._store.lock(self._owner):
            self._slurm = ask("sinfo", "--version").strip()
            self._nodes = nodes_of(self._site)
            self._cancel_orphans()
            yield

    def describe(self) -> str:
        return f"{super().describe()} under {self._slurm}"

    def withhold(self, variables: Collection[str]) -> None:
        """sbatch hands the caller's environment to the controller, which may keep it for good."""
        self._withheld.update(variables)

    def cores(self) -> int:
        return min(sum(node.cpus for node in self._nodes), MOST_SLOTS)

    def _isolations(self, task: Task) -> list[Isolation]:
        """The limits are Slurm's to enforce."""
        return [each for each in super()._isolations(task) if each is not LIMITS]

    def _start(self, launch: Launch, log: Log, notes: Log, stop: Event) -> Exit:
        from linkmatrix.engines.slurm.submit import Submission  # submitit is an optional extra

        if launch.task.interactive:
            raise InputError(
                "Slurm gives no terminal: use --engine apptainer, within salloc if need be"
            )
        sizes = sizes_with(gres_for(launch.task, self._site), self._nodes)
        cpus = cpus_for(launch.task, self._site, max(sizes))
        task = replace(launch.task, env={**launch.task.env, "JOBS": str(cpus)})
        options = {**sbatch_options(task, self._site, cpus, sizes), "comment": self._owner}
        command = [*srun_prefix(task, cpus), *replace(launch, task=task).command()]
        submission = Submission(task, launch.folder, self._queue, log, notes, stop, self._withheld)
        return submission.run(command, options)

    def _cancel_orphans(self) -> None:
        """A job's comment names a lock that its run holds; a free lock marks a killed run's job."""
        orphans = [
            job.id
            for job in self._queue.jobs(time.monotonic()).values()
            if job.state in ("PENDING", "CONFIGURING", "RUNNING", "SUSPENDED")
            and job.comment.startswith(self._place)
            and not self._store.is_locked(job.comment)
        ]
        if orphans:
            ask("scancel", "--quiet", *orphans)
