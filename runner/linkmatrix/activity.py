"""What the job of this thread is doing, for whoever shows a run's progress."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class Activity:
    def __init__(self, log: Path, expected_seconds: float | None) -> None:
        self.log, self.expected_seconds = log, expected_seconds
        self.waits_for: str | None = None
        self._worked, self._since = 0.0, time.monotonic()

    @property
    def seconds(self) -> float:
        """Without the time that it has waited."""
        return self._worked + (0 if self.waits_for else self.seconds_in_this_state)

    @property
    def seconds_in_this_state(self) -> float:
        return time.monotonic() - self._since

    def wait_for(self, what: str | None) -> None:
        self._worked, self._since, self.waits_for = self.seconds, time.monotonic(), what


_current: ContextVar[Activity] = ContextVar("activity")


def current() -> Activity:
    """Outside a job, one that nobody looks at."""
    return _current.get(None) or Activity(Path(), None)


@contextmanager
def begun(activity: Activity) -> Iterator[None]:
    token = _current.set(activity)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def waiting_for(what: str, resource: AbstractContextManager[T]) -> Iterator[T]:
    """Holds the resource. The job counts as waiting until it has it."""
    with ExitStack() as held:
        current().wait_for(what)
        try:
            value = held.enter_context(resource)
        finally:
            current().wait_for(None)
        yield value
