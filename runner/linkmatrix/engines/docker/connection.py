"""The connection to one engine. When that falls silent it is cut, so that nothing hangs.

It is made of many sockets: local ones, TCP with TLS, or tunnels through the user's own `ssh`.
"""

import os
import re
import shlex
import socket
import ssl
import subprocess
import tempfile
import time
import weakref
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from threading import Event, Lock, Semaphore, Thread
from urllib.parse import SplitResult, urlsplit
from weakref import WeakSet

from docker.context import ContextAPI
from docker.errors import DockerException
from docker.tls import TLSConfig
from docker.utils import kwargs_from_env

from linkmatrix.errors import InfrastructureError
from linkmatrix.spec.hosts import HostEntry, check_address

DEFAULT_ADDRESS = "unix:///var/run/docker.sock"
TICK_SECONDS = 0.1
HEARTBEAT_SECONDS = 1
KEEP_ALIVE_SECONDS = 20
# Once the run is interrupted or over: the silence that is borne, and the time for cleaning up.
HURRIED_SECONDS = 3
CLEAN_UP_SECONDS = 15

# The first value of an option wins, so no ssh_config can bring back a prompt or a terminal. A
# master connection would outlive its ssh, and end every other when that one is killed.
SSH_OPTIONS = (
    *("BatchMode=yes", "RequestTTY=no", "RemoteCommand=none", "ControlMaster=no"),
    *("ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no"),
)


@dataclass(frozen=True)
class Address:
    url: SplitResult
    tls: ssl.SSLContext | None

    def __str__(self) -> str:
        """Without the login, since it goes into reports."""
        return f"{self.url.scheme}://{self.url.netloc.rpartition('@')[2]}{self.url.path}"


class SshTunnel:
    """Carries what is sent to `socket` to the engine, and back."""

    def __init__(self, url: SplitResult, timeout: float) -> None:
        self.socket, theirs = socket.socketpair()
        self._said = tempfile.TemporaryFile()  # noqa: SIM115 - end() closes it
        with theirs:
            self._process = subprocess.Popen(
                _ssh_command(url, timeout),
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._said,
                env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
                # No terminal for a jump host to prompt on, and no Ctrl-C before the clean-up.
                start_new_session=True,
            )
        weakref.finalize(self, self._process.kill)  # also at an exit that cannot wait for it

    @property
    def unused(self) -> bool:
        return self.socket.fileno() < 0 and self._process.poll() is not None

    def complaint(self) -> str:
        """Why it ended, without the login."""
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            return ""
        lines = os.pread(self._said.fileno(), 1 << 16, 0).decode(errors="replace").splitlines()
        return re.sub(r"\S+@", "", " ".join(line.strip() for line in lines[-3:]))

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self._said.close()


class Connection:
    def __init__(self, address: Address, timeout: float) -> None:
        self.address = address
        self.broken: str | None = None  # why it was cut
        self.stop = Event()  # of the run that uses it
        self._timeout = timeout
        self._silence = 0.0  # seconds since the engine last answered a heartbeat
        self._lock = Lock()
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._tunnels: list[SshTunnel] = []
        self._logins = Semaphore(4)  # sshd drops some of ten that are under way at once

    def open(self) -> None:
        Thread(target=self._watchdog, daemon=True).start()
        Thread(target=self._heartbeat, args=(self.dial(),), daemon=True).start()

    def dial(self) -> socket.socket:
        """A new socket, on which the engine has answered."""
        if self.address.url.scheme != "ssh":
            sock = self._connect()
            _ping(sock)
            return sock
        with self._logins:
            tunnel = self._tunnel()
            try:
                _ping(self._register(tunnel.socket))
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
            for sock in self._sockets:
                with suppress(OSError):
                    # Below TLS, whose state belongs to the thread that is reading.
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)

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
            sock = self._register(socket.socket(socket.AF_UNIX))
            sock.connect(url.path)
            return sock
        machine = (url.hostname, url.port or (2376 if tls else 2375))
        sock = socket.create_connection(machine, min(self._timeout, 10))
        sock.settimeout(None)
        _keep_alive(sock)
        if tls:
            secure = tls.wrap_socket(
                sock, server_hostname=url.hostname, do_handshake_on_connect=False
            )
            self._register(secure)
            secure.do_handshake()
            return secure
        return self._register(sock)

    def _tunnel(self) -> SshTunnel:
        with self._lock:
            self._refuse_if_cut()
            for tunnel in [tunnel for tunnel in self._tunnels if tunnel.unused]:
                self._tunnels.remove(tunnel)
                tunnel.end()
            self._tunnels.append(SshTunnel(self.address.url, self._timeout))
            return self._tunnels[-1]

    def _register(self, sock: socket.socket) -> socket.socket:
        with self._lock:
            self._refuse_if_cut()
            self._sockets.add(sock)
        return sock

    def _refuse_if_cut(self) -> None:
        if self.broken:
            raise ConnectionError(self.broken)

    def _heartbeat(self, sock: socket.socket) -> None:
        while not self.broken:
            try:
                with sock:
                    while True:
                        self._silence = 0
                        time.sleep(HEARTBEAT_SECONDS)
                        self._silence = 0
                        _ping(sock)
            except OSError:
                try:
                    sock = self.dial()
                except OSError as error:
                    self.cut(str(error))

    def _watchdog(self) -> None:
        """Counts ticks, not the clock: while this process is suspended, no engine is at fault."""
        hurried = 0.0
        while not self.broken:
            time.sleep(TICK_SECONDS)
            self._silence += TICK_SECONDS
            if self.stop.is_set():
                hurried += TICK_SECONDS
            if self._silence > max(self._timeout, 2 * HEARTBEAT_SECONDS):
                self.cut(f"no answer for {self._timeout:g} s")
            elif hurried > CLEAN_UP_SECONDS or (hurried and self._silence > HURRIED_SECONDS):
                self.cut("no answer after the interruption")


def _ssh_command(url: SplitResult, timeout: float) -> list[str]:
    command = ["ssh", *(f"-o{option}" for option in SSH_OPTIONS)]
    command.append(f"-oConnectTimeout={int(timeout) + 1}")
    # For the same reason as `_keep_alive`.
    command += [f"-oServerAliveInterval={int(timeout / 2) + 1}", "-oServerAliveCountMax=2"]
    if url.username:
        command += ["-l", url.username]
    if url.port:
        command += ["-p", str(url.port)]
    engine = ["--host", f"unix://{url.path}"] if url.path.strip("/") else []
    remote = shlex.join(["docker", *engine, "system", "dial-stdio"])
    return [*command, "--", url.hostname or "", remote]


def address_of(host: HostEntry) -> Address:
    """The host's own, or else the one that `docker` would use."""
    try:
        if host.address:
            url, tls = host.address, _certificates_in(host.tls)
        else:
            url, tls = _of_environment()
        return Address(urlsplit(url, allow_fragments=False), _ssl_context(tls) if tls else None)
    except (DockerException, ValueError) as error:
        raise InfrastructureError(f"the engine's address is unusable: {error}") from error


def _certificates_in(folder: Path | None) -> TLSConfig | None:
    if folder is None:
        return None
    authority, certificate, key = folder / "ca.pem", folder / "cert.pem", folder / "key.pem"
    for file in (authority, certificate, key):
        if not file.is_file():
            raise InfrastructureError(f"tls: there is no {file}")
    return TLSConfig((str(certificate), str(key)), str(authority), verify=True)


def _of_environment() -> tuple[str, TLSConfig | None]:
    found = kwargs_from_env()
    if "base_url" not in found:
        context = os.environ.get("DOCKER_CONTEXT")
        # The library would take the default engine instead, without a word.
        if context and not ContextAPI.get_context(context):
            raise InfrastructureError(f"DOCKER_CONTEXT names {context!r}, which does not exist")
        found = ContextAPI.kwargs_from_context()
    url = found.get("base_url", DEFAULT_ADDRESS).strip().removeprefix("http+")
    return check_address(url if "://" in url else f"tcp://{url}"), found.get("tls")


def _ssl_context(tls: TLSConfig) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if not tls.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif tls.ca_cert:
            context.load_verify_locations(tls.ca_cert)
        else:
            context.load_default_certs()
        if tls.cert:
            # With no password given, OpenSSL would ask the terminal for one.
            context.load_cert_chain(*tls.cert, password="")
    except OSError as error:
        raise InfrastructureError(
            f"tls: the certificates are unreadable, or the key has a passphrase ({error})"
        ) from error
    return context


def _keep_alive(sock: socket.socket) -> None:
    """A firewall may forget a quiet job's connection, while the engine answers on others."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
        sock.setsockopt(socket.IPPROTO_TCP, option, KEEP_ALIVE_SECONDS)


def _ping(sock: socket.socket) -> None:
    sock.sendall(b"GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n")
    try:
        with closing(HTTPResponse(sock)) as answer:
            answer.begin()
            text = answer.read(200).decode(errors="replace").strip()
    except ConnectionError:
        raise
    except HTTPException as error:
        raise ConnectionError(f"it answers, but not as a Docker engine: {error!r}") from None
    if answer.status != 200:
        raise ConnectionError(f"it answers {answer.status}: {text}")
