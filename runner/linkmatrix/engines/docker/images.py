"""Finds, makes and reads images. An image made here is tagged with the key of its recipe."""

import base64
import json
import os
import re
import tarfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from threading import Event
from typing import Any

import docker
from docker.errors import APIError

from linkmatrix.engines.docker import archives
from linkmatrix.engines.docker.build import Build
from linkmatrix.engines.docker.client import Clients, follow
from linkmatrix.engines.docker.container import Containers
from linkmatrix.engines.docker.image_history import hide_credentials
from linkmatrix.engines.docker.made_images import MadeImages
from linkmatrix.engines.docker.resources import Machine
from linkmatrix.engines.log import Log
from linkmatrix.engines.process import run_process
from linkmatrix.errors import InfrastructureError
from linkmatrix.images.layers import caching_reader, entrypoint_in, extract_member, how_it_runs
from linkmatrix.images.model import FileReader, Image, ImageFailed, Pins, Recipe
from linkmatrix.images.packages import apt_preferences, packages_of
from linkmatrix.images.saved import KeptImages
from linkmatrix.site import debian, network
from linkmatrix.site.credentials import credentials_in
from linkmatrix.store.store import Store, key_of

# The bits of Go's file mode, in which the engine describes a path.
FOLDER = 1 << 31
SPECIAL = 1 << 26 | 1 << 25 | 1 << 24 | 1 << 21  # device, pipe, socket, character device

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
            found = self._find(recipe, tag) or self._restore(tag, log)
            inspected = self._reusable(recipe, tag, found, refresh, log, stop)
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
            if recipe.ref and (not cached or self._shows_a_pull(inspected)):
                self._kept.note_pull(tag, image)
            export = partial(api.get_image, image.id)
            if keep:
                image = self._kept.keep(tag, image, export)
            if recipe.list_packages:
                image = replace(image, packages=packages_of(image, self._store, export))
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
        self,
        recipe: Recipe,
        tag: str,
        found: dict[str, Any] | None,
        refresh: bool,
        log: Log,
        stop: Event,
    ) -> dict[str, Any] | None:
        if not found and not recipe.make:
            raise ImageFailed("no image has been made from these files, arguments and base")
        if not (found and refresh and recipe.make):
            return found
        if recipe.ref and not self._was_pulled(tag, found, log, stop):
            return found  # no registry has a newer one
        return None

    def _make(self, recipe: Recipe, tag: str, log: Log, stop: Event, refresh: bool) -> None:
        if recipe.pins and recipe.pins.content:
            self._pull_locked(recipe.ref or f"debian:{recipe.debian}", recipe.pins, tag, log, stop)
        elif recipe.ref:
            self._pull(tag, log, stop)
        elif recipe.debian:
            self._debian(recipe.debian, recipe.pins, tag, log, stop)
        else:
            Build(self._clients, self._machine, self._store, recipe, tag, refresh).run(log, stop)

    def _shows_a_pull(self, inspected: Mapping[str, Any]) -> bool:
        """Podman gives every image a digest, and containerd's store its id. Neither is proof."""
        others = [it for it in inspected["RepoDigests"] or () if not it.endswith(inspected["Id"])]
        return bool(others) and self._machine.product != "podman"

    def _was_pulled(self, tag: str, found: Mapping[str, Any], log: Log, stop: Event) -> bool:
        if self._shows_a_pull(found) or self._kept.was_pulled(tag, _image(found, tag, True)):
            return True
        refusal = None
        for digest in {name.partition("@")[2] for name in found["RepoDigests"] or ()}:
            try:
                self._ask_registry_for(f"{_repository(tag)}@{digest}", log, stop)
                return True
            except (APIError, InfrastructureError) as error:
                refusal = error.explanation if isinstance(error, APIError) else error
        if refusal:
            log.say(f"not refreshed: no registry serves this {tag} ({refusal})")
        return False

    def _ask_registry_for(self, exact: str, log: Log, stop: Event) -> None:
        if self._machine.product == "podman":  # which cannot ask, but has the layers already
            self._pull(exact, log, stop)
        else:
            self._clients.api.inspect_distribution(exact)

    def _restore(self, tag: str, log: Log) -> dict[str, Any] | None:
        kept = self._kept.find(tag)
        if not kept or not kept.archive:
            return None
        try:
            loaded = archives.load(self._clients.api, kept.archive)
        except (APIError, InfrastructureError) as error:
            # The archive matches its checksum, so it stays: the fault may be this engine's.
            log.say(f"not using the saved image: {error}")
            return None
        if "@" not in tag:  # only a registry can give an image such a name
            self._clients.tag(loaded, tag)
        if restored := self._clients.find_image(loaded):
            self._record(tag, restored, None)
        return restored

    def _pull(self, ref: str, log: Log, stop: Event) -> None:
        log.say(f"pulling {ref}")
        try:
            error = follow(self._clients.api.pull(ref, stream=True, decode=True), log, stop)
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
        self._clients.tag(exact, tag)

    def _debian(self, suite: str, pins: Pins | None, tag: str, log: Log, stop: Event) -> None:
        api = self._clients.api
        if not debian.available() and not pins:
            log.say("with mmdebstrap (and fakeroot, unless you are root) no registry is needed")
            self._pull(f"debian:{suite}", log, stop)
            self._clients.tag(f"debian:{suite}", tag)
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
    digest = key_of([inspected["RootFS"].get("Layers", []), how_it_runs(inspected["Config"])])
    # Some engines give even a home-made image such a name, and each registry may add its own.
    names = [n for n in inspected.get("RepoDigests") or () if not HOME_MADE.match(n)]
    names.sort(key=lambda name: _repository(name) != _repository(tag))
    served = names[0].partition("@")[2] if names else None
    image = Image(inspected["Id"], digest, cached, tags=(tag,), registry_digest=served)
    return replace(image, entrypoint=entrypoint_in(inspected["Config"]))
