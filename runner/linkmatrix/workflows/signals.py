"""Ctrl-C and SIGTERM interrupt a run once, so that its clean-up and reports cannot be cut short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interruption:
    def __init__(self) -> None:
        self.happened = False
        self._raises = False

    @contextmanager
    def noted(self) -> Iterator[None]:
        """A signal in here is only noted, unless it is `raised` too."""
        previous = {}
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                    previous[number] = signal.signal(number, self._handle)
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def raised(self) -> Iterator[None]:
        """The first signal ends this block, by KeyboardInterrupt."""
        try:
            self._raises = True
            yield
        except KeyboardInterrupt:
            self.happened = True
        finally:
            self._raises = False

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.happened = True
        if self._raises:
            self._raises = False
            raise KeyboardInterrupt
