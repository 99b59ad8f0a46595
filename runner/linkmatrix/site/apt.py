"""The host's apt configuration, read and never changed: its Debian mirror and how to reach it."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from linkmatrix.errors import InfrastructureError, InputError

MIRROR_VARIABLE = "LINKMATRIX_DEBIAN_MIRROR"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_TRANSPORT_OPTIONS = ("http", "https", "Retries", "ForceIPv4", "ForceIPv6", "Check-Valid-Until")


@dataclass(frozen=True)
class Mirror:
    """Where Debian is served. The addresses may hold credentials."""

    archive: str
    security: str | None = None


def mirror() -> Mirror | None:
    """The site's Debian mirror; None on a host that follows none, such as Ubuntu."""
    if chosen := os.environ.get(MIRROR_VARIABLE, "").strip():
        if not re.fullmatch(r"https?://\S+", chosen):
            raise InputError(f"{MIRROR_VARIABLE} must be one address that begins with http(s)://")
        return Mirror(chosen)
    sources = _debian_sources()
    archive = next((uri for uri, suite in sources if not suite.endswith("-security")), None)
    security = next((uri for uri, suite in sources if suite.endswith("-security")), None)
    return Mirror(_resolve(archive), security and _resolve(security)) if archive else None


def keyring() -> Path:
    if not KEYRING.is_file():
        raise InfrastructureError(
            f"Debian's signatures cannot be verified without {KEYRING}: "
            "install the package debian-archive-keyring"
        )
    return KEYRING


def transport_settings() -> str:
    """The host's proxies, time-outs, trust and logins as apt.conf text. It may hold credentials."""
    lines = []
    if bundle := os.environ.get("SSL_CERT_FILE"):
        lines.append(f'Acquire::https::CaInfo "{Path(bundle).absolute()}";')
    options = [f"Acquire::{name}" for name in _TRANSPORT_OPTIONS]
    lines += _ask("apt-config", "dump", "--no-empty", *options)
    for option in ("Dir::Etc::netrc", "Dir::Etc::netrcparts"):
        path = setting(option + "/f")
        lines.append(f'{option} "{path}";')
    return "".join(f"{line}\n" for line in lines)


def setting(option: str) -> str:
    """One option's value, empty where unset. The suffix /f asks for a path, /b for a boolean."""
    answer = _ask("apt-config", "shell", "value", option)
    return shlex.split(answer[0])[0].removeprefix("value=") if answer else ""


def _debian_sources() -> list[tuple[str, str]]:
    """The address and suite of each of the host's sources that is Debian itself."""
    ask = ("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Component: main")
    lines = _ask(*ask, "Origin: Debian")
    if not lines and not _ask(*ask):
        # Before the first `apt-get update` no origin is known. Vendors' repositories borrow
        # Debian's folder and suite names, but have no -updates or -security suite.
        pattern = re.compile(r"\S+/debian(-security)?(\.list)?/ \S+-(updates|security)")
        lines = [line for line in _ask(*ask, "--no-release-info") if pattern.fullmatch(line)]
    return [(uri, suite) for uri, _, suite in (line.partition(" ") for line in lines)]


def _resolve(uri: str) -> str:
    """Debian's cloud images name a file that lists mirrors, which no image would have."""
    if not uri.startswith("mirror+file:"):
        return uri
    listing = Path(urlsplit(uri).path).read_text()
    first = re.search(r"^\w+://\S+", listing, re.MULTILINE)
    return first[0] if first else uri


def _ask(*command: str) -> list[str]:
    if not shutil.which(command[0]):
        return []
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
