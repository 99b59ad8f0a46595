"""Follows the output of a container."""

import json
import socket
import struct
from contextlib import suppress
from http.client import HTTPResponse

from docker.errors import APIError

from linkmatrix.engines.docker.line import Line
from linkmatrix.engines.docker.witness import ENDED, STARTED
from linkmatrix.engines.log import Log

FRAME = struct.Struct(">BxxxL")  # the stream's number, and the bytes that follow
STANDARD_ERROR = 2


class Attachment:
    """The library's own hides a broken connection, and can stall on what TLS has buffered."""

    def __init__(self, line: Line, version: str, container: str, log: Log) -> None:
        self._log = log
        self._said = b""  # by the witness, or by whatever failed to start it
        self._socket = line.dial()
        path = f"/v{version}/containers/{container}/attach?stream=1&stdout=1&stderr=1"
        headers = ("Host: docker", "Connection: Upgrade", "Upgrade: tcp", "Content-Length: 0")
        self._socket.sendall("\r\n".join([f"POST {path} HTTP/1.1", *headers, "", ""]).encode())
        self._answer = HTTPResponse(self._socket)
        self._answer.begin()
        if self._answer.status not in (101, 200):  # Podman sets the container up at this point
            with self._socket, self._answer:
                refusal = json.load(self._answer)["message"]
            raise APIError(refusal, explanation=refusal)

    def await_start(self) -> bool:
        while STARTED not in self._said and self._read():
            pass
        return STARTED in self._said

    def await_end(self) -> int | None:
        """The command's exit status; none if the container or the connection ended first."""
        while self._read():
            pass
        _, ended, rest = self._said.rpartition(ENDED)
        status, whole, _ = rest.partition(b"\n")
        return int(status) if ended and whole and status.isdigit() else None

    @property
    def complaint(self) -> str:
        return self._said.decode(errors="replace").strip()

    def hang_up(self) -> None:
        """From any thread."""
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self._answer.close()
        self._socket.close()

    def _read(self) -> bool:
        try:
            stream, size = FRAME.unpack(self._answer.fp.read(FRAME.size))
            data = self._answer.fp.read(size)
        except (OSError, struct.error):
            return False
        if stream == STANDARD_ERROR:
            self._said = self._said[-4096:] + data
        else:
            self._log.write(data)
        return bool(len(data) == size)
