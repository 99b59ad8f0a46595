"""Finds, makes and reads images. An image made here is tagged with the key of its recipe."""

import base64
import json
import os
import re
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from threading import Event
from typing import Any

import docker
from docker.errors import APIError
from docker.utils import tar

from linkmatrix.engines.docker.client import Clients
from linkmatrix.engines.docker.container import Containers
from linkmatrix.engines.docker.image_history import hide_credentials
from linkmatrix.engines.docker.made_images import MadeImages
from linkmatrix.engines.docker.resources import Machine
from linkmatrix.engines.log import Log
from linkmatrix.engines.process import run_process
from linkmatrix.errors import InfrastructureError, Stopped
from linkmatrix.images import dockerfile
from linkmatrix.images.layers import add_file, caching_reader, extract_member
from linkmatrix.images.model import FileReader, Image, ImageFailed, Pins, Recipe
from linkmatrix.images.packages import apt_preferences, packages_of, steering
from linkmatrix.images.saved import KeptImages
from linkmatrix.site import apt, debian, network
from linkmatrix.site.credentials import credentials_in
from linkmatrix.store.store import Store, key_of

# The bits of Go's file mode, in which the engine describes a path.
FOLDER = 1 << 31
SPECIAL = 1 << 26 | 1 << 25 | 1 << 24 | 1 << 21  # device, pipe, socket, character device

RUNTIME_CONFIGURATION = ("Env", "Entrypoint", "Cmd", "WorkingDir", "User", "Volumes")
HOME_MADE = re.compile(r"([^/]+/)?linkmatrix/")
OWN_TAG = re.compile(r"linkmatrix/[a-z0-9-]+:[0-9a-f]{24}")


class Images:
    def __init__(self, clients: Clients, machine: Machine, store: Store) -> None:
        self._clients = clients
        self._machine = machine
        self._store = store
        self._kept = KeptImages(store, machine.cpu)
        self._made = MadeImages(clients, store)

    def provide(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        def referenced(ref: str) -> Image:
            base = Recipe(f"FROM {ref}", ref=ref, make=recipe.make)
            return self.provide(base, log, stop, refresh=refresh, keep=keep)

        api = self._clients.api
        # One lock for all variants of a name, so that they share the layers they have in common.
        with self._store.lock(f"image {recipe.name}", stop=stop):
            tag = self._kept.tag(recipe, referenced)
            found = self._find(recipe, tag) or self._restore(tag)
            inspected = self._reusable(recipe, tag, found, refresh)
            cached = inspected is not None
            if inspected is None:
                self._make(recipe, tag, log, stop, refresh)
                inspected = api.inspect_image(tag)
            if recipe.context:
                credentials = credentials_in(network.proxies()) | credentials_in(recipe.args)
                if hide_credentials(api, inspected["Id"], tag, credentials, self._store):
                    inspected = api.inspect_image(tag)
            if not cached:
                self._record(tag, inspected, found)
            image = _image(inspected, tag, cached)
            content = partial(api.get_image, image.id)
            if keep:
                image = self._kept.keep(tag, image, content)
            if recipe.list_packages:
                image = replace(image, packages=packages_of(image, self._store, content))
            return image

    def _find(self, recipe: Recipe, tag: str) -> dict[str, Any] | None:
        """Also keeps `gc` from the image, whichever store made it."""
        with self._made.turn():
            found = self._clients.find_image(tag)
            if found and OWN_TAG.fullmatch(tag):
                is_ours = self._made.touch(tag, found["Id"])
                if recipe.make and not is_ours:
                    self._made.borrow(found)
        return found

    def _record(self, tag: str, made: Mapping[str, Any], before: Mapping[str, Any] | None) -> None:
        """A pulled image keeps the name that its registry gave it, and is anyone's."""
        is_new = before is None or before["Id"] != made["Id"]
        if is_new and OWN_TAG.fullmatch(tag):
            self._made.add(tag, made["Id"])

    def _reusable(
        self, recipe: Recipe, tag: str, found: dict[str, Any] | None, refresh: bool
    ) -> dict[str, Any] | None:
        if not found and not recipe.make:
            raise ImageFailed("no image has been made from these files, arguments and base")
        if found and recipe.ref and not self._was_pulled(tag, found):
            return found  # no registry has a newer one
        return None if refresh and recipe.make else found

    def _make(self, recipe: Recipe, tag: str, log: Log, stop: Event, refresh: bool) -> None:
        if recipe.pins and recipe.pins.content:
            self._pull_locked(recipe.ref or f"debian:{recipe.debian}", recipe.pins, tag, log, stop)
        elif recipe.ref:
            self._pull(tag, log, stop)
        elif recipe.debian:
            self._debian(recipe.debian, recipe.pins, tag, log, stop)
        else:
            self._build(recipe, tag, log, stop, refresh)

    def _was_pulled(self, tag: str, found: Mapping[str, Any]) -> bool:
        return bool(found["RepoDigests"]) or self._kept.was_pulled(tag, found["Id"])

    def _restore(self, tag: str) -> dict[str, Any] | None:
        kept = self._kept.find(tag)
        if not kept or not kept.archive:
            return None
        api = self._clients.api
        try:
            with kept.archive.open("rb") as file:
                list(api.load_image(file))
            if "@" not in tag:  # only a registry can give an image such a name
                api.tag(kept.id, tag)
        except APIError:  # a damaged copy; the image is made again
            kept.archive.unlink()
        if restored := self._clients.find_image(kept.id):
            self._record(tag, restored, None)
        return restored

    def _pull(self, ref: str, log: Log, stop: Event) -> None:
        log.say(f"pulling {ref}")
        try:
            error = _follow(self._clients.api.pull(ref, stream=True, decode=True), log, stop)
        except APIError as refusal:
            error = str(refusal.explanation)
        if error:
            raise InfrastructureError(f"cannot pull the image {ref}: {error}")

    def _pull_locked(self, ref: str, pins: Pins, tag: str, log: Log, stop: Event) -> None:
        if not pins.registry_digest:
            raise InfrastructureError(
                f"{ref} came from no registry when it was locked; "
                "bring it with `linkmatrix images save` and `images load`"
            )
        exact = f"{_repository(ref)}@{pins.registry_digest}"
        if not self._clients.find_image(exact):
            self._pull(exact, log, stop)
        self._clients.api.tag(exact, tag)

    def _debian(self, suite: str, pins: Pins | None, tag: str, log: Log, stop: Event) -> None:
        api = self._clients.api
        if not debian.available() and not pins:
            log.say("with mmdebstrap (and fakeroot, unless you are root) no registry is needed")
            self._pull(f"debian:{suite}", log, stop)
            api.tag(f"debian:{suite}", tag)
            return
        with self._store.scratch() as folder:
            rootfs = folder / "rootfs.tar"
            debian.make_rootfs(
                suite,
                rootfs,
                log.file,
                lambda command: run_process(command, log, stop).status,
                apt_preferences(pins.packages) if pins else "",
            )
            repository, version = tag.split(":")
            answer = api.import_image_from_file(str(rootfs), repository, version)
        if not self._clients.find_image(tag) or '"error"' in answer:
            raise InfrastructureError(f"Docker did not import Debian {suite}: {answer}")

    def _build(self, recipe: Recipe, tag: str, log: Log, stop: Event, refresh: bool) -> None:
        assert recipe.context
        pinned = steering(recipe.pins.packages if recipe.pins else {})
        args = {**network.build_args(), **pinned.args, **recipe.args}
        text = dockerfile.for_build(recipe, pinned.lines)
        added = {**network.context_files(), **pinned.files, "Dockerfile": text.encode()}
        cap = self._machine.memory_cap
        with tempfile.TemporaryFile() as context:
            _pack(recipe.context, added, context)
            events = self._clients.api.build(
                fileobj=context,
                custom_context=True,
                tag=tag,
                buildargs=args,
                network_mode=self._machine.network,
                container_limits={"memory": cap} if cap else None,
                nocache=refresh,
                forcerm=True,
                rm=True,
                decode=True,
            )
            if error := _follow(events, log, stop):
                raise ImageFailed(error)


@contextmanager
def image_files(
    containers: Containers, digest: str, image: Callable[[], Image], store: Store
) -> Iterator[FileReader]:
    """Asks for the image only when the store lacks a file of it."""
    kept = store.area("image-files", digest)
    with ExitStack() as stack:

        @cache
        def container() -> str:
            return stack.enter_context(containers.created(image()))

        def extract(path: str, target: Path) -> None:
            _fetch(containers.api, container(), path, target)

        yield caching_reader(extract, kept, store)


def _fetch(api: docker.APIClient, container: str, path: str, target: Path) -> None:
    # The library has no call for HEAD, and its GET of a folder would pack all that is below.
    url = f"{api.base_url}/v{api.api_version}/containers/{container}/archive"
    answer = api.head(url, params={"path": os.fsencode(path)}, timeout=api.timeout)
    if answer.status_code == 404:
        return
    answer.raise_for_status()
    mode = json.loads(base64.b64decode(answer.headers["X-Docker-Container-Path-Stat"]))["mode"]
    if mode & FOLDER:
        target.mkdir()
    elif not mode & SPECIAL:
        packed = target.with_name("packed")
        with packed.open("wb") as file:
            file.writelines(api.get_archive(container, path)[0])
        with tarfile.open(packed) as archive:
            extract_member(archive, archive.getmembers()[0], target)


def _repository(ref: str) -> str:
    return re.sub(r":[^/]*$", "", ref.partition("@")[0])


def _image(inspected: Mapping[str, Any], tag: str, cached: bool) -> Image:
    configuration = {name: inspected["Config"].get(name) or None for name in RUNTIME_CONFIGURATION}
    digest = key_of([inspected["RootFS"].get("Layers", []), configuration])
    # Some engines give even a home-made image such a name, and each registry may add its own.
    names = [n for n in inspected.get("RepoDigests") or () if not HOME_MADE.match(n)]
    names.sort(key=lambda name: _repository(name) != _repository(tag))
    served = names[0].partition("@")[2] if names else None
    return Image(inspected["Id"], digest, cached, tags=(tag,), registry_digest=served)


def _pack(folder: Path, added: Mapping[str, bytes], context: Any) -> None:
    ignore = folder / ".dockerignore"
    lines = ignore.read_text(encoding="utf-8-sig").splitlines() if ignore.exists() else []
    patterns = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    tar(folder, exclude=patterns, fileobj=context)
    with tarfile.open(fileobj=context, mode="a") as archive:
        for name, content in added.items():
            add_file(archive, name, content)
    context.seek(0)


def _follow(events: Iterable[Mapping[str, Any]], log: Log, stop: Event) -> str | None:
    """Logs the engine's stream, and gives the error that arrives in it as data."""
    for event in events:
        if stop.is_set():
            raise Stopped
        if "error" in event:
            return apt.without_logins(str(event["error"]))
        log.write(apt.without_logins(event.get("stream", "")).encode())
    return None
