"""Writes files whose names come from an untrusted commit or archive, and only below one folder."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from linkmatrix.errors import InputError


class Writer:
    def __init__(self, root: Path, origin: str) -> None:
        self.root = root
        self._origin = origin
        self._links: set[str] = set()

    def folder(self, name: str) -> None:
        with self._placing(name) as path:
            path.mkdir(exist_ok=True)

    def file(self, name: str, content: IO[bytes], *, executable: bool) -> None:
        with self._placing(name) as path:
            path.unlink(missing_ok=True)  # an earlier file of this name may be a stored one
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            path.chmod(0o755 if executable else 0o644)

    def link(self, name: str, target: str) -> None:
        with self._placing(name) as path:
            if not target or "\0" in target:
                raise InputError(f"{self._origin} holds '{name}', a link to nothing")
            path.symlink_to(target)
            self._links.add(path.relative_to(self.root).as_posix())

    def make_room(self, names: Iterable[str]) -> None:
        """Makes the folders of files that the caller adds, with calls that overwrite nothing."""
        made = set()
        for name in names:
            folder = name[: name.rfind("/") + 1]
            if folder not in made:
                with self._placing(name):
                    made.add(folder)

    @contextmanager
    def _placing(self, name: str) -> Iterator[Path]:
        parts = [part for part in name.split("/") if part not in ("", ".")]
        steps = {"/".join(parts[: n + 1]) for n in range(len(parts))}
        if name.startswith("/") or ".." in parts or steps & self._links:
            raise InputError(f"{self._origin} holds '{name}', which leads out of its own folder")
        path = self.root.joinpath(*parts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield path
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise InputError(f"{self._origin} holds '{name}' as two kinds of file") from None
