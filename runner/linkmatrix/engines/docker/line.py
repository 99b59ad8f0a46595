"""All connections to one engine. When it falls silent they are cut, so that nothing hangs."""

import socket
import time
from contextlib import closing, suppress
from http.client import HTTPException, HTTPResponse
from threading import Event, Lock, Semaphore, Thread
from weakref import WeakSet

from linkmatrix.engines.docker.address import Address
from linkmatrix.engines.docker.ssh import Ssh

TICK_SECONDS = 0.1
PULSE_SECONDS = 1
KEEP_ALIVE_SECONDS = 20
# Once the run is interrupted or over: the silence that is borne, and the time for cleaning up.
HURRIED_SECONDS = 3
CLEAN_UP_SECONDS = 15


class Line:
    def __init__(self, address: Address, patience: float) -> None:
        self.address = address
        self.broken: str | None = None  # why it was cut
        self.stop = Event()  # of the run that uses it
        self._patience, self._silence = patience, 0.0
        self._lock = Lock()
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._tunnels: list[Ssh] = []
        self._logins = Semaphore(4)  # sshd drops some of ten that are under way at once

    def open(self) -> None:
        Thread(target=self._judge, daemon=True).start()
        Thread(target=self._pulse, args=(self.dial(),), daemon=True).start()

    def dial(self) -> socket.socket:
        """A new connection, on which the engine has answered."""
        if self.address.url.scheme != "ssh":
            connection = self._connect()
            _ping(connection)
            return connection
        with self._logins:
            tunnel = self._tunnel()
            try:
                _ping(self._noted(tunnel.socket))
            except OSError as error:
                tunnel.socket.shutdown(socket.SHUT_RDWR)
                raise ConnectionError(self.broken or tunnel.complaint() or str(error)) from None
            return tunnel.socket

    def answers(self) -> bool:
        """An engine that is shutting down serves its old connections, but takes no new one."""
        try:
            self.dial().close()
        except OSError as error:
            self.cut(str(error))
        return not self.broken

    def cut(self, reason: str) -> None:
        with self._lock:
            self.broken = self.broken or reason
            for connection in self._sockets:
                with suppress(OSError):
                    # Below TLS, whose state belongs to the thread that is reading.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def hurry(self) -> None:
        """Only the clean-up is left, which the next run can do as well."""
        self.stop = Event()
        self.stop.set()

    def close(self) -> None:
        self.cut("the run is over")
        with self._lock:
            for tunnel in self._tunnels:
                tunnel.end()

    def _connect(self) -> socket.socket:
        url, tls = self.address.url, self.address.tls
        if url.scheme == "unix":
            connection = self._noted(socket.socket(socket.AF_UNIX))
            connection.connect(url.path)
            return connection
        machine = (url.hostname, url.port or (2376 if tls else 2375))
        connection = socket.create_connection(machine, min(self._patience, 10))
        connection.settimeout(None)
        _keep_alive(connection)
        if tls:
            secure = tls.wrap_socket(
                connection, server_hostname=url.hostname, do_handshake_on_connect=False
            )
            self._noted(secure)
            secure.do_handshake()
            return secure
        return self._noted(connection)

    def _tunnel(self) -> Ssh:
        with self._lock:
            self._refuse_if_cut()
            for tunnel in [tunnel for tunnel in self._tunnels if tunnel.unused]:
                self._tunnels.remove(tunnel)
                tunnel.end()
            self._tunnels.append(Ssh(self.address.url, self._patience))
            return self._tunnels[-1]

    def _noted(self, connection: socket.socket) -> socket.socket:
        with self._lock:
            self._refuse_if_cut()
            self._sockets.add(connection)
        return connection

    def _refuse_if_cut(self) -> None:
        if self.broken:
            raise ConnectionError(self.broken)

    def _pulse(self, connection: socket.socket) -> None:
        while not self.broken:
            try:
                with connection:
                    while True:
                        self._silence = 0
                        time.sleep(PULSE_SECONDS)
                        self._silence = 0
                        _ping(connection)
            except OSError:
                try:
                    connection = self.dial()
                except OSError as error:
                    self.cut(str(error))

    def _judge(self) -> None:
        """Counts ticks, not the clock: while this process is suspended, no engine is at fault."""
        hurried = 0.0
        while not self.broken:
            time.sleep(TICK_SECONDS)
            self._silence += TICK_SECONDS
            hurried += TICK_SECONDS * self.stop.is_set()
            if self._silence > max(self._patience, 2 * PULSE_SECONDS):
                self.cut(f"no answer for {self._patience:g} s")
            elif hurried > CLEAN_UP_SECONDS or (hurried and self._silence > HURRIED_SECONDS):
                self.cut("no answer after the interruption")


def _keep_alive(connection: socket.socket) -> None:
    """A firewall may forget a quiet job's connection, while the engine answers on others."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
        connection.setsockopt(socket.IPPROTO_TCP, option, KEEP_ALIVE_SECONDS)


def _ping(connection: socket.socket) -> None:
    connection.sendall(b"GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n")
    try:
        with closing(HTTPResponse(connection)) as answer:
            answer.begin()
            text = answer.read(200).decode(errors="replace").strip()
    except ConnectionError:
        raise
    except HTTPException as error:
        raise ConnectionError(f"it answers, but not as a Docker engine: {error!r}") from None
    if answer.status != 200:
        raise ConnectionError(f"it answers {answer.status}: {text}")
