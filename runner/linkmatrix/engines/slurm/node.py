"""What submitit calls on the first node of a job."""

import signal
from collections.abc import Sequence
from pathlib import Path
from threading import Event

from linkmatrix.engines.base import Exit
from linkmatrix.engines.log import open_log
from linkmatrix.engines.process import run_process
from linkmatrix.errors import Stopped


def perform(command: Sequence[str], output: Path, timeout: float | None) -> Exit | None:
    """None if Slurm ended the command, whose status then says nothing of the job.

    The clock runs here, so time in the queue does not count.
    """
    told_to_end = Event()
    # In place of submitit's handlers, which ignore the one and requeue the job on the other.
    for number in (signal.SIGTERM, signal.SIGUSR2):
        signal.signal(number, lambda *_: told_to_end.set())
    try:
        with open_log(output) as log:
            ended = run_process(command, log, told_to_end, timeout=timeout)
    except Stopped:
        return None
    return None if told_to_end.is_set() else ended
