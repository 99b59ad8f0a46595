"""Shows a run as it goes, on standard error: live on a terminal, plain lines elsewhere."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from linkmatrix.execute.runner import Listeners
from linkmatrix.plan.model import Job
from linkmatrix.report.verdict import tally
from linkmatrix.results.log import plain, shorten
from linkmatrix.results.model import JobResult, Status

COLOURS = {
    Status.FAILED: "bold red",
    Status.ERROR: "bold magenta",
    Status.BLOCKED: "red",
    Status.KNOWN: "yellow",
    Status.SKIPPED: "yellow",
    Status.PASSED: "green",
}
HEARTBEAT_SECONDS = 60  # CI systems end a job that prints nothing for long


@contextmanager
def show_progress(jobs: Sequence[Job]) -> Iterator[Listeners]:
    live = sys.stderr.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb"
    board = _Board(len(jobs), Console(stderr=True, force_terminal=live, soft_wrap=True))
    if live:
        with Live(console=board.console, get_renderable=board.render, transient=True):
            yield board.started, board.ended
        return
    over = Event()

    def beat() -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            for line in board.running():
                board.print(line)

    Thread(target=beat, daemon=True).start()
    try:
        yield board.started, board.ended
    finally:
        over.set()


class _Board:
    def __init__(self, total: int, console: Console) -> None:
        self.console = console
        self._total = total
        self._since: dict[str, float] = {}
        self._statuses: list[Status] = []
        self._lock = Lock()

    def started(self, job: Job) -> None:
        self._since[job.id] = time.monotonic()

    def ended(self, result: JobResult) -> None:
        self._since.pop(result.id, None)
        word = "cached" if result.cached and result.status == Status.PASSED else result.status
        with self._lock:
            self._statuses.append(result.status)
            count = f"[{len(self._statuses):{len(str(self._total))}}/{self._total}] "
            reason = f": {shorten(plain(result.reason), 200)}" if result.reason else ""
            said = f"{result.seconds:6.1f} s  {plain(result.id)}{reason}"
            self.print(Text.assemble(count, (f"{word:8}", COLOURS[result.status]), said))

    def print(self, line: Text) -> None:
        with suppress(OSError):  # a closed terminal must not cost the run its reports
            self.console.print(line)

    def running(self) -> list[Text]:
        now = time.monotonic()
        return [
            Text(f"running {now - since:5.0f} s  {plain(job)}", no_wrap=True, overflow="ellipsis")
            for job, since in list(self._since.items())
        ]

    def render(self) -> Group:
        done = len(self._statuses)
        bar = ProgressBar(total=self._total, completed=done, width=40)
        counts = Text(f" {done}/{self._total}  {tally(list(self._statuses))}")
        return Group(Text(), *self.running(), bar, counts)
