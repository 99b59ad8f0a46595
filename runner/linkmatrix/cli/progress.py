"""Shows a run as it goes, on standard error: live on a terminal, plain lines elsewhere."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from linkmatrix.plan.model import Job
from linkmatrix.results.model import JobResult, Status
from linkmatrix.results.status import tally
from linkmatrix.text import plain, shorten
from linkmatrix.workflows.run import Listeners

COLOURS = {
    Status.FAILED: "bold red",
    Status.ERROR: "bold magenta",
    Status.BLOCKED: "red",
    Status.KNOWN: "yellow",
    Status.SKIPPED: "yellow",
    Status.PASSED: "green",
}
HEARTBEAT_SECONDS = 60  # CI systems end a job that prints nothing for long

Show = Callable[[str, str, Status, str], None]  # prints a job's count, word, status and the rest


@contextmanager
def show_progress(jobs: Sequence[Job]) -> Iterator[Listeners]:
    since: dict[str, float] = {}
    statuses: list[Status] = []
    total, lock = len(jobs), Lock()

    def running() -> list[str]:
        now = time.monotonic()
        return [f"running {now - at:5.0f} s  {plain(job)}" for job, at in list(since.items())]

    def started(job: Job) -> None:
        since[job.id] = time.monotonic()

    def ended(result: JobResult) -> None:
        since.pop(result.id, None)
        word = "cached" if result.cached and result.status == Status.PASSED else result.status
        reason = f": {shorten(plain(result.reason), 200)}" if result.reason else ""
        rest = f"{result.seconds:6.1f} s  {plain(result.id)}{reason}"
        with lock, suppress(OSError):  # a closed terminal must not cost the run its reports
            statuses.append(result.status)
            show(f"[{len(statuses):{len(str(total))}}/{total}] ", f"{word:8}", result.status, rest)

    is_live = sys.stderr.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb"
    with _live_view(total, statuses, running) if is_live else _plain_view(running) as show:
        yield started, ended


@contextmanager
def _plain_view(running: Callable[[], list[str]]) -> Iterator[Show]:
    over = Event()

    def write(line: str) -> None:
        print(f"{line}\n", end="", file=sys.stderr, flush=True)  # whole, from any thread

    def beat() -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                for line in running():
                    write(line)

    Thread(target=beat, daemon=True).start()
    try:
        yield lambda count, word, status, rest: write(count + word + rest)
    finally:
        over.set()


@contextmanager
def _live_view(total: int, ended: list[Status], running: Callable[[], list[str]]) -> Iterator[Show]:
    """Coloured lines, and below them what runs now."""

    def render() -> Group:
        lines = (Text(line, no_wrap=True, overflow="ellipsis") for line in running())
        bar = ProgressBar(total=total, completed=len(ended), width=40)
        return Group(Text(), *lines, bar, Text(f" {len(ended)}/{total}  {tally(list(ended))}"))

    console = Console(stderr=True, force_terminal=True, soft_wrap=True)
    with Live(console=console, get_renderable=render, transient=True):
        yield lambda count, word, status, rest: console.print(
            Text.assemble(count, (word, COLOURS[status]), rest)
        )
