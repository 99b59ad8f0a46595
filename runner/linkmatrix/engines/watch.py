"""Ends a running command at its time limit, or when the run is interrupted."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from linkmatrix.errors import Stopped


@contextmanager
def watch(kill: Callable[[], None], timeout: float | None, stop: Event) -> Iterator[Event]:
    """Gives an event that is set if the time ran out. Raises `Stopped` after an interruption."""
    done, timed_out, stopped = Event(), Event(), Event()
    started = time.monotonic()

    def guard() -> None:
        while not done.wait(0.05):
            late = timeout is not None and time.monotonic() - started > timeout
            if late or stop.is_set():
                (timed_out if late else stopped).set()
                kill()
                return

    thread = Thread(target=guard, daemon=True)
    thread.start()
    try:
        yield timed_out
    finally:
        done.set()
        thread.join()
    if stopped.is_set():
        raise Stopped
