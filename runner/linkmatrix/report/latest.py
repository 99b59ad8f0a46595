"""The `latest` link, which leads to the last command's reports and never to older ones.

A command that is killed cannot say so. So it points `latest` at a red placeholder before it does
anything else, and at its own reports only when it has finished.
"""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

from linkmatrix.errors import InfrastructureError
from linkmatrix.user_input import real_path

UNFINISHED = "the last run was refused or did not finish"

RUN_ID = re.compile(r"\d{8}-\d{6}-\d{3}")
PLACEHOLDER_NAME = re.compile(rf"unfinished-(?P<id>{RUN_ID.pattern})-[0-9a-f]{{8}}")

_MARKER = "linkmatrix-unfinished.txt"  # its command holds a lock on it for as long as it lives
_PLACEHOLDER_FILES = {
    _MARKER: f"Error: {UNFINISHED}.\n",
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",  # keeps it out of sources
    "summary.md": f"## Error: {UNFINISHED}\n",
    "index.html": f"<!DOCTYPE html>\n<title>Error</title>\n<h1>Error: {UNFINISHED}</h1>\n",
    "junit.xml": (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<testsuites name="linkmatrix" tests="1" failures="0" errors="1">\n'
        '<testsuite name="linkmatrix" tests="1" failures="0" errors="1">\n'
        f'<testcase classname="linkmatrix" name="run"><error message="{UNFINISHED}"/></testcase>\n'
        "</testsuite>\n</testsuites>\n"
    ),
}


def new_id() -> str:
    """It sorts by time."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]


class Claim:
    """One command's hold on the `latest` of a reports folder."""

    def __init__(self, reports: Path, held: ExitStack) -> None:
        self.reports = reports
        self.result: Path | None = None  # where `latest` is to lead if the command finishes
        self._placeholder = reports / f"unfinished-{new_id()}-{os.urandom(4).hex()}"
        self._previous = self._placeholder / "none"  # where `latest` led; at first, nowhere
        self._held = held

    def withdraw_latest(self) -> None:
        self.make_placeholder()
        latest = self.reports / "latest"
        if latest.is_symlink():
            self._previous = real_path(latest)
        try:
            if copy := point_latest(self._placeholder):
                self._previous = copy
        except InfrastructureError:
            # A disk with no room for a link still lets one be removed.
            with suppress(OSError):
                latest.unlink()

    def make_placeholder(self) -> None:
        # It may be there already. On a full disk, a link to nothing will do.
        with suppress(OSError):
            self._placeholder.mkdir()
            marker = self._held.enter_context((self._placeholder / _MARKER).open("wb"))
            fcntl.flock(marker, fcntl.LOCK_EX)
            for name, text in _PLACEHOLDER_FILES.items():
                (self._placeholder / name).write_text(text, encoding="utf-8")

    def as_before(self, path: Path) -> Path:
        """Where the path led before `latest` was withdrawn, so that it can be an input."""
        real, placeholder = real_path(path), real_path(self._placeholder)
        if real.is_relative_to(placeholder):
            return self._previous / real.relative_to(placeholder)
        return path

    def finish(self, folder: Path) -> None:
        """Points `latest` at the folder, unless a command that began later is still at work."""
        self.result = None
        later = [each for each in _placeholders(self.reports) if each > self._placeholder]
        if not any(_is_in_use(each) for each in later):
            point_latest(folder)


_current: ContextVar[Claim | None] = ContextVar("claim", default=None)


def current_claim(reports: Path) -> Claim | None:
    """That of the running command, if it is on this folder."""
    claim = _current.get()
    return claim if claim and claim.reports == reports else None


@contextmanager
def claim_latest(reports: Path) -> Iterator[Claim]:
    """Around a whole command. A folder that holds no reports is left as it is."""
    with ExitStack() as held:
        claim = Claim(reports, held)
        held.callback(_current.reset, _current.set(claim))
        held.callback(_remove_abandoned, reports)  # after the claim's own lock is released
        if _holds_reports(reports):
            claim.withdraw_latest()
        yield claim
        if claim.result:
            claim.finish(claim.result)


def point_latest(folder: Path) -> Path | None:
    """Makes `latest` lead to the folder. The link is relative, so that the reports can move.

    Restoring a CI artifact turns the link into a copy, which is not ours to delete. This gives the
    place to which such a copy was moved.
    """
    link = folder.with_name(f".latest-{os.urandom(8).hex()}")
    latest = folder.with_name("latest")
    copy = None
    try:
        if latest.exists() and not latest.is_symlink():
            name = folder.name.removeprefix("unfinished-")
            copy = latest.rename(folder.with_name(f"latest-before-{name}"))
        link.symlink_to(folder.name, target_is_directory=True)
        link.replace(latest)
    except OSError as error:
        with suppress(OSError):
            link.unlink()
        raise InfrastructureError(f"{latest}: cannot be written: {error.strerror}") from error
    return copy


def is_placeholder(path: Path) -> bool:
    """Also true of a copy of one, and of a link to one that could not be made."""
    if PLACEHOLDER_NAME.fullmatch(real_path(path).name):
        return True
    return (path / _MARKER).is_file()


def _holds_reports(reports: Path) -> bool:
    if any((reports / "latest" / name).exists() for name in ("report.json", "junit.xml")):
        return True
    return any(RUN_ID.fullmatch(name) for name in _names_in(reports))


def _names_in(reports: Path) -> list[str]:
    try:
        return [entry.name for entry in reports.iterdir()]
    except OSError:
        return []  # the command itself says what is wrong with the folder


def _placeholders(reports: Path) -> list[Path]:
    return [reports / name for name in _names_in(reports) if PLACEHOLDER_NAME.fullmatch(name)]


def _is_in_use(placeholder: Path) -> bool:
    try:
        with (placeholder / _MARKER).open("rb") as marker:
            fcntl.flock(marker, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _remove_abandoned(reports: Path) -> None:
    latest = reports / "latest"
    if not latest.is_symlink():
        return  # then only the placeholders tell that the runs beside them are not to be taken
    for placeholder in _placeholders(reports):
        if placeholder.name != real_path(latest).name and not _is_in_use(placeholder):
            _remove(placeholder)


def _remove(placeholder: Path) -> None:
    """Only the files that were put there."""
    if placeholder.is_symlink():
        return
    with suppress(OSError):
        for name in _PLACEHOLDER_FILES:
            (placeholder / name).unlink(missing_ok=True)
        placeholder.rmdir()
