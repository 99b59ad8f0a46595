"""Finds, makes and keeps images. An image made here is tagged with the key of its recipe."""

import io
import re
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from threading import Event
from typing import Any

from docker.errors import APIError, NotFound
from docker.utils import tar

from linkmatrix.engines.docker import dockerfile
from linkmatrix.engines.docker.client import Clients
from linkmatrix.engines.docker.machine import Machine
from linkmatrix.engines.log import Log
from linkmatrix.engines.process import run_process
from linkmatrix.engines.task import Image, ImageFailed, Recipe
from linkmatrix.errors import InfrastructureError, Stopped
from linkmatrix.site import debian, network
from linkmatrix.store import Store, key_of

RUNTIME_CONFIGURATION = ("Env", "Entrypoint", "Cmd", "WorkingDir", "User", "Volumes")


class Images:
    def __init__(self, clients: Clients, machine: Machine, store: Store) -> None:
        self._clients = clients
        self._machine = machine
        self._store = store

    def provide(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        # One lock for all variants of a name, so that they share the layers they have in common.
        with self._store.lock(f"image {recipe.name}", stop=stop):
            if recipe.ref:
                return self._referenced(recipe.ref, log, stop, refresh, keep)
            if suite := recipe.debian:
                tag = self._tag("debian", suite)
                return self._tagged(tag, lambda: self._debian(suite, tag, log, stop), refresh, keep)
            text = _dockerfile(recipe)
            bases = [
                self._referenced(reference, log, stop, refresh, keep).digest
                for reference in dockerfile.base_references(text, recipe.args)
            ]
            tag = self._tag(recipe.name, [recipe.context_digest, dict(recipe.args), bases])
            return self._tagged(
                tag, lambda: self._build(recipe, text, tag, log, stop, refresh), refresh, keep
            )

    def _tag(self, name: str, inputs: object) -> str:
        repository = "-".join(re.findall("[a-z0-9]+", name.lower())) or "image"
        return f"linkmatrix/{repository}:{key_of([self._machine.cpu, inputs])[:24]}"

    def _referenced(self, ref: str, log: Log, stop: Event, refresh: bool, keep: bool) -> Image:
        found = self._inspect(ref)
        if ref.startswith("sha256:") and found:
            return _image(found)
        # An image that was never pulled has nowhere to be refreshed from.
        refresh = refresh and not (found and not found["RepoDigests"])
        return self._tagged(ref, lambda: self._pull(ref, log, stop), refresh, keep)

    def _tagged(self, tag: str, make: Callable[[], None], refresh: bool, keep: bool) -> Image:
        """The engine's image of that tag, or else the store's, or else a new one."""
        api = self._clients.api
        record = key_of(["kept image", self._machine.cpu, tag])
        if not refresh and not self._inspect(tag) and (kept := self._store.recall(record)):
            self._load(kept["id"], tag)
        cached = not refresh and self._inspect(tag) is not None
        if not cached:
            make()
        image = _image(api.inspect_image(tag), cached)
        if keep:
            self._save(image)
            self._store.remember(record, {"id": image.id})
        return image

    def _inspect(self, name: str) -> dict[str, Any] | None:
        try:
            found: dict[str, Any] = self._clients.api.inspect_image(name)
        except NotFound:
            return None
        return found

    def _saved(self, image_id: str) -> Path:
        return self._store.area("images", key_of(image_id)) / "image.tar"

    def _save(self, image: Image) -> None:
        if not self._saved(image.id).exists():
            with self._store.scratch() as folder:
                with (folder / "image.tar").open("wb") as file:
                    file.writelines(self._clients.api.get_image(image.id))
                (folder / "image.tar").rename(self._saved(image.id))

    def _load(self, image_id: str, tag: str) -> None:
        if not self._saved(image_id).exists():
            return
        api = self._clients.api
        try:
            with self._saved(image_id).open("rb") as file:
                list(api.load_image(file))
            if "@" not in tag:  # only a registry can give an image such a name
                api.tag(image_id, tag)
        except APIError:  # a damaged copy; the image is made again
            self._saved(image_id).unlink()

    def _pull(self, ref: str, log: Log, stop: Event) -> None:
        log.say(f"pulling {ref}")
        try:
            error = _follow(self._clients.api.pull(ref, stream=True, decode=True), log, stop)
        except APIError as refusal:
            error = str(refusal.explanation)
        if error:
            raise InfrastructureError(f"cannot pull the image {ref}: {error}")

    def _debian(self, suite: str, tag: str, log: Log, stop: Event) -> None:
        api = self._clients.api
        if not debian.available():
            log.say("mmdebstrap is not installed; with it, no registry is needed")
            self._pull(f"debian:{suite}", log, stop)
            api.tag(f"debian:{suite}", tag)
            return
        with self._store.scratch() as folder:
            rootfs = folder / "rootfs.tar"
            debian.make_rootfs(
                suite, rootfs, log.file, lambda command: run_process(command, log, stop).status
            )
            repository, version = tag.split(":")
            answer = api.import_image_from_file(str(rootfs), repository, version)
        if not self._inspect(tag) or '"error"' in answer:
            raise InfrastructureError(f"Docker did not import Debian {suite}: {answer}")

    def _build(
        self, recipe: Recipe, text: str, tag: str, log: Log, stop: Event, refresh: bool
    ) -> None:
        assert recipe.context
        added = {**network.context_files(), "Dockerfile": text.encode()}
        cap = self._machine.memory_cap
        with tempfile.TemporaryFile() as context:
            _pack(recipe.context, added, context)
            events = self._clients.api.build(
                fileobj=context,
                custom_context=True,
                tag=tag,
                buildargs={**network.build_args(), **recipe.args},
                network_mode=self._machine.network,
                container_limits={"memory": cap} if cap else None,
                nocache=refresh,
                forcerm=True,
                rm=True,
                decode=True,
            )
            if error := _follow(events, log, stop):
                raise ImageFailed(error)


def _image(inspected: Mapping[str, Any], cached: bool = True) -> Image:
    configuration = {name: inspected["Config"].get(name) or None for name in RUNTIME_CONFIGURATION}
    return Image(inspected["Id"], key_of([inspected["RootFS"]["Layers"], configuration]), cached)


def _dockerfile(recipe: Recipe) -> str:
    assert recipe.context
    text = (recipe.context / "Dockerfile").read_text(encoding="utf-8-sig", errors="replace")
    if unread := dockerfile.undeclared(text, recipe.args):
        # Docker only warns, and every variant of the image would be the same one.
        raise ImageFailed(f"the Dockerfile has no ARG {unread[0]}, which `args` sets")
    return dockerfile.with_base(text, recipe.base.id) if recipe.base else text


def _pack(folder: Path, added: Mapping[str, bytes], context: Any) -> None:
    ignore = folder / ".dockerignore"
    lines = ignore.read_text(encoding="utf-8-sig").splitlines() if ignore.exists() else []
    patterns = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    tar(folder, exclude=patterns, fileobj=context)
    with tarfile.open(fileobj=context, mode="a") as archive:
        for name, content in added.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    context.seek(0)


def _follow(events: Iterable[Mapping[str, Any]], log: Log, stop: Event) -> str | None:
    """Logs the engine's stream, and gives the error that arrives in it as data."""
    for event in events:
        if stop.is_set():
            raise Stopped
        if "error" in event:
            return str(event["error"])
        log.write(event.get("stream", "").encode())
    return None
