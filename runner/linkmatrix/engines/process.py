"""Runs a local command into a log, and ends it at its timeout or at an interruption."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import IO

from linkmatrix.engines.base import Exit
from linkmatrix.engines.log import Log
from linkmatrix.errors import Stopped

# Does what `_kill_session` does, once nobody holds its standard input open.
GUARD = """
read -r leader || exit
read -r _
kill -KILL "-$leader"
for process in /proc/[0-9]*; do
  read -r status <"$process/stat" || continue
  set -- ${status##*) }
  [ "$4" != "$leader" ] || kill -KILL "${process#/proc/}"
done
"""


def run_process(
    command: Sequence[str],
    log: Log,
    stop: Event,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Exit:
    with (
        _guard() as guard,
        subprocess.Popen(
            ["/bin/sh", "-c", 'echo $$ >&0; exec "$@" </dev/null', "linkmatrix", *command],
            cwd=cwd,
            env=env,
            stdin=guard,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
    ):
        assert process.stdout
        output = process.stdout.fileno()
        try:
            with watch(lambda: _kill_session(process.pid), timeout, stop) as timed_out:
                # The command's end, not the pipe's: what it left in the background holds the pipe.
                while process.poll() is None:
                    if not _forward(output, log, wait=0.05):
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(0.01)
        finally:
            _kill_session(process.pid)
        for _ in range(64):  # more than a pipe holds; bounded, as a daemon may still be writing
            if not _forward(output, log, wait=0):
                break
    status = process.returncode
    return Exit(status if status >= 0 else 128 - status, timed_out.is_set())


@contextmanager
def watch(kill: Callable[[], None], timeout: float | None, stop: Event) -> Iterator[Event]:
    """Gives an event that is set if the time ran out. Raises `Stopped` after an interruption."""
    done, timed_out, stopped = Event(), Event(), Event()
    started = time.monotonic()

    def wait() -> None:
        while not done.wait(0.05):
            if timeout is not None and time.monotonic() - started > timeout:
                timed_out.set()
            elif stop.is_set():
                stopped.set()
            else:
                continue
            kill()
            return

    thread = Thread(target=wait, daemon=True)
    thread.start()
    try:
        yield timed_out
    finally:
        done.set()
        thread.join()
    if stopped.is_set():
        raise Stopped


@contextmanager
def _guard() -> Iterator[IO[bytes] | None]:
    """Were this process killed, the command would go on writing where the next run builds.

    The command itself writes its number to the pipe that this gives, so it is never unguarded.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", GUARD],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        try:
            yield guard.stdin
        finally:
            guard.kill()


def _forward(output: int, log: Log, wait: float) -> bool:
    data = os.read(output, 1 << 16) if select.select([output], [], [], wait)[0] else b""
    log.write(data)
    return bool(data)


def _kill_session(leader: int) -> None:
    """mpirun gives each rank a process group of its own, so the leader's group is not enough."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(ProcessLookupError, PermissionError):
            if os.getsid(int(entry.name)) == leader:
                os.kill(int(entry.name), signal.SIGKILL)
