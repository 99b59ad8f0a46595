"""One file with all that a run would fetch, for a machine with no network.

It is a tar. Each member is named by its SHA-256, and the first is the index of the others.
"""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints, ValidationError

from linkmatrix import git
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.execute.inputs import Sources
from linkmatrix.images.model import Image
from linkmatrix.images.saved import KeptImages
from linkmatrix.lock.verify import LockedInputs
from linkmatrix.plan.model import Plan, source_of
from linkmatrix.sources.kinds.registry import kind_of
from linkmatrix.sources.prepare import SourceRequest
from linkmatrix.spec.model import Source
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


class Heading(BaseModel):
    format: int


class Index(Heading):
    images: list[SavedImage] = []
    sources: list[SavedSource] = []


def save(
    path: Path, made: Sequence[Made], plan: Plan, locked: LockedInputs | None, store: Store
) -> Index:
    index, files = Index(format=FORMAT), {}
    with store.scratch() as scratch:
        for cpu, image in _each_image(made):
            assert image.archive
            name = file_digest(image.archive)
            files[name] = image.archive
            saved = {"file": name, "cpu": cpu, "id": image.id, "digest": image.digest}
            index.images.append(SavedImage(**saved, tags=list(image.tags)))
        for folder in sorted(_downloads(plan, locked, store)):
            if file := _as_file(folder, store, scratch):
                name = file_digest(file)
                files[name] = file
                saved = {"file": name, "area": folder.parent.name, "name": folder.name}
                index.sources.append(SavedSource.model_validate(saved))
        (scratch / "index").write_text(index.model_dump_json(indent=2), encoding="utf-8")
        _pack(path, {file_digest(scratch / "index"): scratch / "index", **files})
    return index


def moving_sources(plan: Plan) -> list[str]:
    """Branches and tags of remote repositories, which a run without a lock always asks for."""
    kinds = [kind_of(source) for job in plan.jobs if (source := source_of(job))]
    return sorted({str(kind.lock_name()) for kind in kinds if kind.is_moving()})


def _each_image(made: Sequence[Made]) -> list[tuple[str, Image]]:
    found = {}
    for each in made:
        for image in (each.image, *each.image.references.values()):
            found[each.cpu, image.id, image.tags] = (each.cpu, image)
    return list(found.values())


def _downloads(plan: Plan, locked: LockedInputs | None, store: Store) -> set[Path]:
    """The folders of the store's areas into which the plan's sources are fetched."""
    sources = Sources(plan.jobs, plan.folder, store, locked)
    found: dict[tuple[Source, str | None], set[Path]] = {}
    for job in plan.jobs:
        sources.of(job)  # raises for one that could not be fetched
        source, pin = source_of(job), locked.pins.get(job.id) if locked else None
        if source is None or (source, pin) in found:
            continue
        request = SourceRequest(source, plan.folder, store, pin)
        try:  # the store may hold its tree, and no longer what that was made from
            found[source, pin] = kind_of(source, plan.folder).downloads(request)
        except InputError as error:
            as_locked = f": cannot take the source as it is locked ({pin[:12]})" if pin else ""
            raise InputError(f"{job.kind} {job.name}{as_locked}: {error}") from error
        except OSError as error:
            raise InfrastructureError(f"cannot put the source in the store: {error}") from error
    return set().union(*found.values())


def _as_file(folder: Path, store: Store, scratch: Path) -> Path | None:
    """The archive of a download, or a bundle of a repository's pinned commits if it has any."""
    if folder.parent.name == "downloads":
        return folder / "archive"
    if not git.output(folder, "for-each-ref", PINNED):
        return None
    with store.lock(str(folder)):
        git.output(folder, "bundle", "create", str(scratch / folder.name), f"--glob={PINNED}")
    return scratch / folder.name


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
                shutil.copy(file, scratch / "archive")
                checksums.put(store, scratch / "archive", folder / "archive")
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
    try:
        if hashlib.sha256(text).hexdigest() == name:
            if (found := Heading.model_validate_json(text).format) > FORMAT:
                raise InputError(f"{path} has format {found}: upgrade linkmatrix to load it")
            return Index.model_validate_json(text)
    except ValidationError:
        pass
    raise InputError(f"{path} is damaged, or not from `images save`: it has no intact index")
