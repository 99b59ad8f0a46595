"""A run's progress on a terminal: coloured lines, and below them what runs now."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from linkmatrix.report.verdict import tally
from linkmatrix.results.model import Status

COLOURS = {
    Status.FAILED: "bold red",
    Status.ERROR: "bold magenta",
    Status.BLOCKED: "red",
    Status.KNOWN: "yellow",
    Status.SKIPPED: "yellow",
    Status.PASSED: "green",
}


@contextmanager
def live_view(
    total: int, ended: list[Status], running: Callable[[], list[str]]
) -> Iterator[Callable[[str, str, Status, str], None]]:
    """Gives what prints the line of a job: its count, its word in a colour, and the rest."""

    def render() -> Group:
        lines = (Text(line, no_wrap=True, overflow="ellipsis") for line in running())
        bar = ProgressBar(total=total, completed=len(ended), width=40)
        return Group(Text(), *lines, bar, Text(f" {len(ended)}/{total}  {tally(list(ended))}"))

    console = Console(stderr=True, force_terminal=True, soft_wrap=True)
    with Live(console=console, get_renderable=render, transient=True):
        yield lambda count, word, status, rest: console.print(
            Text.assemble(count, (word, COLOURS[status]), rest)
        )
