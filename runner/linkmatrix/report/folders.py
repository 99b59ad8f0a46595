"""The folder of each run, and the `latest` link."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from linkmatrix.errors import InfrastructureError, InputError


def new_run_folder(reports: Path) -> Path:
    """A new folder with `logs/` in it. Its name is the run's id, and sorts by time."""
    with _writing(reports):
        try:
            reports.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError) as error:
            raise InputError(f"{reports}: is not a folder, so it cannot hold reports") from error
        while True:
            folder = reports / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]
            try:
                folder.mkdir()
            except FileExistsError:
                continue  # another run took this millisecond
            (folder / "logs").mkdir()
            return folder


def point_latest(folder: Path) -> None:
    """Makes `latest` lead to the folder. The link is relative, so that the reports can move."""
    link = folder.with_name(f".latest-{os.urandom(8).hex()}")
    latest = folder.with_name("latest")
    with _writing(latest):
        link.symlink_to(folder.name, target_is_directory=True)
        try:
            if latest.is_dir() and not latest.is_symlink():
                # Restoring a CI artifact turns the link into a copy, which is not ours to delete.
                latest.rename(folder.with_name(f"latest-before-{folder.name}"))
            link.replace(latest)
        finally:
            link.unlink(missing_ok=True)


def write_whole(path: Path, text: str) -> None:
    """A reader finds all of the file or none of it."""
    partial = path.with_name(f".{path.name}.partial")
    with _writing(path):
        try:
            partial.write_text(text, encoding="utf-8", errors="replace")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InfrastructureError(f"{path}: cannot be written: {error.strerror}") from error
