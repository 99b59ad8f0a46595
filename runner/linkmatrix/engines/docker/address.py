"""Which engine a host means: the one at its address, or the one that `docker` would use."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from docker.context import ContextAPI
from docker.errors import DockerException
from docker.tls import TLSConfig
from docker.utils import kwargs_from_env

from linkmatrix.errors import InfrastructureError
from linkmatrix.spec.hosts import HostEntry, check_address

DEFAULT = "unix:///var/run/docker.sock"


@dataclass(frozen=True)
class Address:
    url: SplitResult
    tls: ssl.SSLContext | None

    def __str__(self) -> str:
        """Without the login, since it goes into reports."""
        return f"{self.url.scheme}://{self.url.netloc.rpartition('@')[2]}{self.url.path}"


def address_of(host: HostEntry) -> Address:
    try:
        url, tls = (host.address, _in_folder(host.tls)) if host.address else _of_environment()
        return Address(urlsplit(url, allow_fragments=False), _context(tls) if tls else None)
    except (DockerException, ValueError) as error:
        raise InfrastructureError(f"the engine's address is unusable: {error}") from error


def _in_folder(folder: Path | None) -> TLSConfig | None:
    if folder is None:
        return None
    authority, certificate, key = files = [folder / f"{n}.pem" for n in ("ca", "cert", "key")]
    for file in files:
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
    url = found.get("base_url", DEFAULT).strip().removeprefix("http+")
    return check_address(url if "://" in url else f"tcp://{url}"), found.get("tls")


def _context(tls: TLSConfig) -> ssl.SSLContext:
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
