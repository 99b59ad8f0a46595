"""Upstream tarballs of Debian source packages, fetched by an apt that has a state of its own."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.site import apt

SUITES = ("trixie", "bookworm")


def fetch_source(name: str, version: str, folder: Path) -> Path:
    """Download into `folder` the upstream tarball of a version such as 5.0.7-1 or 5.0.7.

    apt verifies it against the hashes that Debian signed.
    """
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name):
        raise InputError(f"{name!r} is not the name of a Debian source package, such as openmpi")
    if not shutil.which("apt-get"):
        raise InfrastructureError(
            f"fetching Debian's {name} needs apt: install it, or give the source as {{url, sha256}}"
        )
    archive = _archive()
    served: list[str] = []
    unreachable = None
    for suite in SUITES:
        with tempfile.TemporaryDirectory(prefix="linkmatrix-apt-") as private:
            state = Path(private)
            try:
                versions = _versions(name, archive, suite, state)
            except InfrastructureError as error:
                unreachable = unreachable or error
                continue
            for found in versions:
                if version in _spellings(found):
                    return _download(name, found, state, folder)
            served += [f"{found} ({suite})" for found in versions]
    listing = f"Debian serves {name} {', '.join(served)}"
    if unreachable:
        raise InfrastructureError(f"{unreachable}\n{listing}" if served else str(unreachable))
    if served:
        raise InputError(f"there is no {name}={version}: {listing}")
    raise InputError(
        f"Debian {' and '.join(SUITES)} have no source package {name} in main; "
        "`apt-cache show PACKAGE` gives the source of a binary package"
    )


def _spellings(version: str) -> set[str]:
    """A version with and without its epoch, and its upstream part."""
    plain = version.split(":", 1)[-1]
    return {version, plain, plain.rsplit("-", 1)[0]}


def _archive() -> str:
    if mirror := apt.mirror():
        return mirror.archive
    if shutil.which("mmdebstrap"):
        # It knows Debian's public mirror: let it write its sources, show them, and stop there.
        hook = '--setup-hook=cat "$1"/etc/apt/sources.list >&2; exit 1'
        command = ["mmdebstrap", "--mode=chrootless", "--variant=extract", hook, "sid", os.devnull]
        said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if found := re.search(r"^deb .*?(https?://\S+)", said.stderr, re.MULTILINE):
            return found[1]
    raise InfrastructureError(
        f"this host follows no Debian mirror: set {apt.MIRROR_VARIABLE}, or install mmdebstrap"
    )


def _versions(name: str, archive: str, suite: str, state: Path) -> list[str]:
    for folder in ("etc/apt/apt.conf.d", "var/lib/apt/lists", "var/cache/apt", "download"):
        (state / folder).mkdir(parents=True)
    (state / "etc/apt/sources.list").write_text(
        f"deb-src [signed-by={apt.keyring()}] {archive} {suite} main\n"
    )
    (state / "etc/apt/auth.conf").write_text(apt.logins())
    (state / "apt.conf").write_text(
        f'Dir "{state}/";\nDir::State::status "{os.devnull}";\nAcquire::Retries "2";\n'
        # Root's apt would download as the user _apt, who cannot enter this folder.
        'APT::Sandbox::User "root";\n' + apt.transport_settings()
    )
    _apt(state, f"read Debian {suite}", "apt-get", "update", "--error-on=any")
    records = _apt(state, f"look for {name}", "apt-cache", "showsrc", "--only-source", name)
    return re.findall(r"^Version: (\S+)", records, re.MULTILINE)


def _download(name: str, version: str, state: Path, folder: Path) -> Path:
    package = f"{name}={version}"
    _apt(
        state, f"fetch {package}", "apt-get", "source", "-d", "--only-source", "--tar-only", package
    )
    files = [file for file in (state / "download").glob("*.tar.*") if file.suffix != ".asc"]
    # A package whose upstream is Debian itself has one tarball, with no .orig in its name.
    tarball = next((file for file in files if ".orig.tar." in file.name), files[0])
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(tarball, folder / tarball.name))


def _apt(state: Path, purpose: str, *command: str) -> str:
    done = subprocess.run(
        command,
        cwd=state / "download",
        env={**os.environ, "APT_CONFIG": str(state / "apt.conf"), "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        raise InfrastructureError(
            f"apt could not {purpose} ({apt.MIRROR_VARIABLE} chooses another mirror):\n"
            + apt.without_logins(done.stderr.strip())
        )
    return done.stdout
