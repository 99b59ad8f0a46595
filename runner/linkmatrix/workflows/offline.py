"""One file with all that a run would fetch, for a machine with no network.

It is a tar. Each member is named by its SHA-256, and the first is the index of the others.
"""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, StringConstraints, ValidationError

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.execute.inputs import Sources
from linkmatrix.images.model import Image
from linkmatrix.images.saved import KeptImages
from linkmatrix.lock.file import source_name
from linkmatrix.lock.verify import LockedInputs
from linkmatrix.plan.model import Plan, source_of
from linkmatrix.sources.remote import FULL_HASH, is_url
from linkmatrix.store import checksums
from linkmatrix.store.store import Store
from linkmatrix.store.tree import file_digest
from linkmatrix.workflows.lock import Made

FORMAT = 1
MOST_INDEX_BYTES = 16 << 20
PINNED = "refs/pinned/*"

Hash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class SavedImage(BaseModel):
    file: Hash
    cpu: str
    id: str
    digest: Hash
    tags: list[str]


class SavedSource(BaseModel):
    file: Hash
    area: Literal["downloads", "git"]
    name: Hash


class Index(BaseModel):
    format: int
    images: list[SavedImage] = []
    sources: list[SavedSource] = []


class _ForgetfulStore(Store):
    """Remembers no tree, so that each source is read again and shows what it is fetched from."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.used: set[tuple[str, str]] = set()

    def recall(self, key: str) -> dict[str, Any] | None:
        return None

    def area(self, area: str, name: str) -> Path:
        self.used.add((area, name))
        return super().area(area, name)


def save(
    path: Path, made: Sequence[Made], plan: Plan, terms: LockedInputs | None, store: Store
) -> Index:
    index, files = Index(format=FORMAT), {}
    with store.scratch() as scratch:
        for cpu, image in _each_image(made):
            assert image.archive
            files[name := file_digest(image.archive)] = image.archive
            saved = {"file": name, "cpu": cpu, "id": image.id, "digest": image.digest}
            index.images.append(SavedImage(**saved, tags=list(image.tags)))
        for area, key, file in _fetched(plan, terms, store, scratch):
            files[name := file_digest(file)] = file
            index.sources.append(
                SavedSource.model_validate({"file": name, "area": area, "name": key})
            )
        (scratch / "index").write_text(index.model_dump_json(indent=2), encoding="utf-8")
        _pack(path, {file_digest(scratch / "index"): scratch / "index", **files})
    return index


def moving_sources(plan: Plan) -> list[str]:
    """Branches and tags of remote repositories, which a run without a lock always asks for."""
    sources = filter(None, map(source_of, plan.jobs))
    remote = (s for s in sources if is_url(s.git or ""))
    moving = (s for s in remote if not FULL_HASH.fullmatch(s.ref or ""))
    return sorted({str(source_name(source)) for source in moving})


def _each_image(made: Sequence[Made]) -> list[tuple[str, Image]]:
    every = ((m.cpu, image) for m in made for image in (m.image, *m.image.references.values()))
    return list({(cpu, image.id, image.tags): (cpu, image) for cpu, image in every}.values())


def _fetched(
    plan: Plan, terms: LockedInputs | None, store: Store, scratch: Path
) -> Iterator[tuple[str, str, Path]]:
    watched = _ForgetfulStore(store.root)
    sources = Sources(plan.jobs, plan.folder, watched, terms)
    for job in plan.jobs:
        sources.of(job)  # raises for one that could not be fetched
    for area, name in sorted(watched.used):
        folder = store.area(area, name)
        if area == "downloads":
            yield area, name, folder / "archive"
        elif area == "git" and git.output(folder, "for-each-ref", PINNED):
            with store.lock(str(folder)):
                git.output(folder, "bundle", "create", str(scratch / name), f"--glob={PINNED}")
            yield area, name, scratch / name


def _pack(path: Path, files: dict[str, Path]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(mode=0o600)  # it may hold private repositories
        with tarfile.open(draft, "w") as tar:
            for name, file in files.items():
                member = tarfile.TarInfo(name)
                member.size = file.stat().st_size
                with file.open("rb") as content:
                    tar.addfile(member, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load(path: Path, store: Store) -> Index:
    """Nothing enters the store unless all of the file is intact."""
    with store.scratch() as scratch:
        index = _unpack(path, scratch)
        for number, saved in enumerate(index.images):
            kept, image = KeptImages(store, saved.cpu), Image(saved.id, saved.digest)
            os.link(scratch / saved.file, scratch / str(number))  # two entries may share a file
            kept.take(image, scratch / str(number))
            for tag in saved.tags:
                kept.remember(tag, image)
        for source in index.sources:
            folder, file = store.area(source.area, source.name), scratch / source.file
            if source.area == "downloads":
                checksums.put(
                    store, Path(shutil.copy(file, scratch / "archive")), folder / "archive"
                )
                continue
            with store.lock(str(folder)):
                git.init_bare(folder)
                git.output(folder, "fetch", "--quiet", "--", str(file), f"+{PINNED}:{PINNED}")
    return index


def _unpack(path: Path, folder: Path) -> Index:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    index, wanted = None, set[str]()
    try:
        with tarfile.open(path, "r|*") as tar:
            for member in tar:
                content = tar.extractfile(member) if member.isreg() else None
                if content and member.name in wanted:
                    with (folder / member.name).open("wb") as file:
                        shutil.copyfileobj(content, file)
                    if file_digest(folder / member.name) != member.name:
                        raise InputError(f"{path} is damaged: {member.name} has another SHA-256")
                    wanted.remove(member.name)
                elif index is None:
                    text = content.read(MOST_INDEX_BYTES) if content else b""
                    index = _index(text, member.name, path)
                    wanted = {i.file for i in index.images} | {s.file for s in index.sources}
    except tarfile.TarError as error:
        raise InputError(f"{path} is damaged, or not from `images save`: {error}") from None
    if index is None or wanted:
        raise InputError(f"{path} is damaged: a part of it is missing")
    return index


def _index(text: bytes, name: str, path: Path) -> Index:
    class Heading(BaseModel):
        format: int

    try:
        if hashlib.sha256(text).hexdigest() == name:
            if (found := Heading.model_validate_json(text).format) > FORMAT:
                raise InputError(f"{path} has format {found}: upgrade linkmatrix to load it")
            return Index.model_validate_json(text)
    except ValidationError:
        pass
    raise InputError(f"{path} is damaged, or not from `images save`: it has no intact index")
