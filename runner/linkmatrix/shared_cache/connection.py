"""Requests to the cache's file system. Each ends in bounded time, and a fault is met only once."""

import os
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from linkmatrix.background import in_background
from linkmatrix.errors import Stopped
from linkmatrix.shared_cache.address import Address
from linkmatrix.store.layout import mark_as_output

LOOKUP_SECONDS = 15.0
TRANSFER_SECONDS = 60.0
T = TypeVar("T")


class Unavailable(Exception):
    """The cache cannot do that for the rest of this command. `Connection.fault` says why."""


class Connection:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.readable = self.writable = True
        self.fault = ""
        self._files = _file_system(address)
        if address.protocol == "file":
            with suppress(Unavailable):
                self._request(self._make_folder, LOOKUP_SECONDS, Event(), writes=True)

    def read(self, name: str, stop: Event, *, large: bool) -> bytes | None:
        def cat() -> bytes | None:
            with suppress(FileNotFoundError):
                return bytes(self._files.cat_file(self._path(name)))
            return None

        return self._request(cat, TRANSFER_SECONDS if large else LOOKUP_SECONDS, stop)

    def exists(self, name: str, stop: Event) -> bool:
        path = self._path(name)
        return self._request(lambda: bool(self._files.exists(path)), LOOKUP_SECONDS, stop)

    def write(self, name: str, content: bytes, stop: Event) -> None:
        """A reader finds all of it or none."""
        path = self._path(name)

        def pipe() -> None:
            if self.address.protocol == "s3":
                self._files.pipe_file(path, content)
                return
            draft = f"{path}.{os.urandom(6).hex()}.draft"
            try:
                self._files.pipe_file(draft, content)
                self._files.mv(draft, path)
            finally:
                with suppress(OSError):
                    self._files.rm_file(draft)

        seconds = TRANSFER_SECONDS if len(content) > 1 << 16 else LOOKUP_SECONDS
        self._request(pipe, seconds, stop, writes=True)

    def remove(self, name: str, stop: Event) -> None:
        if self.exists(name, stop):

            def unlink() -> None:
                with suppress(FileNotFoundError):
                    self._files.rm_file(self._path(name))

            self._request(unlink, LOOKUP_SECONDS, stop, writes=True)

    def _path(self, name: str) -> str:
        return f"{self.address.path}/{name}"

    def _make_folder(self) -> None:
        """Before any source is read, since a source such as `dir: .` may hold the folder."""
        folder = Path(self.address.path)
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            mark_as_output(folder)

    def _request(
        self, call: Callable[[], T], seconds: float, stop: Event, *, writes: bool = False
    ) -> T:
        if not self.readable or (writes and not self.writable):
            raise Unavailable
        answer = in_background(call)
        deadline = time.monotonic() + seconds
        while not wait([answer], timeout=0.1).done:
            if stop.is_set():
                raise Stopped
            if self.readable and time.monotonic() > deadline:
                self._give_up(f"no answer in {seconds:g} s")
            if not self.readable:
                raise Unavailable
        try:
            return answer.result()
        except Exception as error:  # each library below fsspec has its own kinds
            if not writes:
                self._give_up(_reason(error))
            elif self.writable:
                self.writable = False
                self.fault = f"cannot be written ({_reason(error)}), so it was only read"
            raise Unavailable from None

    def _give_up(self, reason: str) -> None:
        if self.readable:
            self.readable = self.writable = False
            self.fault = f"cannot be read ({reason}), so the run went on without it"


def _file_system(address: Address) -> Any:
    import fsspec  # here, so that no command without a cache waits for it

    if address.protocol == "file":
        return fsspec.filesystem("file", auto_mkdir=True)
    files = fsspec.filesystem(
        "s3",
        skip_instance_cache=True,
        use_listings_cache=False,
        config_kwargs={"retries": {"mode": "standard", "total_max_attempts": 2}},
    )
    files.retries = 2
    return files


def _reason(error: Exception) -> str:
    """Never the error's own text, which may quote a request with its credentials."""
    if isinstance(error, PermissionError):
        return "permission denied"
    if isinstance(error, FileNotFoundError):
        return "no such bucket or folder"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return type(error).__name__
