"""The host's apt configuration, read and never changed: its Debian mirror and how to reach it."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from linkmatrix.errors import InfrastructureError, InputError

MIRROR_VARIABLE = "LINKMATRIX_DEBIAN_MIRROR"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_TRANSPORT_OPTIONS = ("http", "https", "Retries", "ForceIPv4", "ForceIPv6", "Check-Valid-Until")


@dataclass(frozen=True)
class Mirror:
    """Where Debian is served."""

    archive: str
    security: str | None = None


def mirror() -> Mirror | None:
    """The site's Debian mirror, without its login; None on a host that has none, as Ubuntu."""
    addresses = {kind: without_logins(address) for kind, address in _addresses().items()}
    return Mirror(**addresses) if "archive" in addresses else None


def logins() -> str:
    """The mirror's login and those that the host's apt keeps, as the text of an auth.conf."""
    entries = []
    for url in map(urlsplit, _addresses().values()):
        if url.username:
            host = url.netloc.rpartition("@")[2]
            login = f"login {unquote(url.username)} password {unquote(url.password or '')}"
            entries.append(f"machine {url.scheme}://{host}{url.path} {login}")
    if folder := setting("Dir::Etc::netrcparts/d"):
        files = [Path(setting("Dir::Etc::netrc/f")), *sorted(Path(folder).glob("*.conf"))]
        entries += [file.read_text() for file in files if os.access(file, os.R_OK)]
    return "".join(f"{entry}\n" for entry in entries)


def without_logins(text: str) -> str:
    """`text` with `user:password@` taken out of every address in it."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def keyring() -> Path:
    if not KEYRING.is_file():
        raise InfrastructureError(
            f"Debian's signatures cannot be verified without {KEYRING}: "
            "install the package debian-archive-keyring"
        )
    return KEYRING


def transport_settings() -> str:
    """The host's proxies, time-outs and trust as apt.conf text. It may hold credentials."""
    lines = []
    if bundle := os.environ.get("SSL_CERT_FILE"):
        lines.append(f'Acquire::https::CaInfo "{Path(bundle).absolute()}";')
    options = [f"Acquire::{name}" for name in _TRANSPORT_OPTIONS]
    lines += _ask("apt-config", "dump", "--no-empty", *options)
    return "".join(f"{line}\n" for line in lines)


def setting(option: str) -> str:
    """One option's value, empty where unset. A suffix /f, /d or /b asks for that type of value."""
    answer = _ask("apt-config", "shell", "value", option)
    return shlex.split(answer[0])[0].removeprefix("value=") if answer else ""


def _addresses() -> dict[str, str]:
    if chosen := os.environ.get(MIRROR_VARIABLE, "").strip():
        if not re.fullmatch(r"https?://[^\s\[\]]+", chosen):
            raise InputError(f"{MIRROR_VARIABLE} must be one address that begins with http(s)://")
        return {"archive": chosen}
    addresses: dict[str, str] = {}
    for uri, suite in _debian_sources():
        kind = "security" if suite.endswith("-security") else "archive"
        addresses.setdefault(kind, _resolve(uri))
    return addresses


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
