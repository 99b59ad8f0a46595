"""Joins this process's standard input and output to a container."""

import os
import select
import shutil
import socket
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event, Thread
from typing import Any

import docker
from docker.errors import APIError
from docker.utils.socket import frames_iter


def attend(api: docker.APIClient, container: str, has_terminal: bool) -> None:
    """Starts the container, and returns when it ends."""
    streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
    over = Event()
    with closing(api.attach_socket(container, params=streams)) as connection, _raw(has_terminal):
        channel = getattr(connection, "_sock", connection)
        channel.settimeout(None)
        api.start(container)
        if has_terminal:
            with suppress(APIError):
                size = shutil.get_terminal_size()
                api.resize(container, height=size.lines, width=size.columns)
        Thread(target=_type, args=(channel, over), daemon=True).start()
        try:
            for _, data in frames_iter(connection, has_terminal):
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
        finally:
            over.set()


def _type(channel: Any, over: Event) -> None:
    with suppress(OSError):  # the shell ended first
        while not over.is_set():
            if select.select([0], [], [], 0.1)[0]:
                if not (data := os.read(0, 4096)):
                    channel.shutdown(socket.SHUT_WR)
                    return
                channel.sendall(data)


@contextmanager
def _raw(has_terminal: bool) -> Iterator[None]:
    if not has_terminal:
        yield
        return
    before = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)
