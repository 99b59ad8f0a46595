import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from lock_projects import (
    command,
    entries,
    forget_images,
    images_of,
    lock,
    publish,
    push,
    served,
    withdraw,
)

from linkmatrix.lock.file import read_lock, write_lock

# The repository lies in the build's context, so a change to it is like a new machine that meets
# a changed mirror: no image is cached.
DOCKERFILE = """
FROM base
COPY repo /repo
RUN cat /repo/*.entry > /repo/Packages && rm -f /etc/apt/sources.list.d/* \\
 && echo 'deb [trusted=yes] file:/repo ./' > /etc/apt/sources.list \\
 && apt-get update && apt-get install -y %s \\
 && echo $LINKMATRIX_CONDA_PINS $(cat "${PIP_CONSTRAINT:-/dev/null}") > /pins
"""
MATRIX = """
version: 1
axes: {only: [one]}
images: {base: {debian: trixie}, %s: {build: image, from: base}}
builds: {it: {image: %s, run: "cat /word; echo; cat /pins"}}
"""
PINNED = "1 x=4=h0 y==5"  # the package, then what conda and pip were told


@pytest.fixture
def name():
    own = f"lock{uuid.uuid4().hex[:12]}"
    yield own
    forget_images(own)


@pytest.fixture
def locked(in_docker, name, tmp_path_factory):
    """Locked with version 1 of the packages `word` and `other`."""
    in_docker.store = tmp_path_factory.getbasetemp() / "lock-store"  # the base is listed once
    in_docker.repo = in_docker.folder / "image/repo"
    in_docker.write("matrix.yaml", MATRIX % (name, name))
    in_docker.write("image/Dockerfile", DOCKERFILE % "word other")
    in_docker.write("image/repo/name", name)
    record = '{"name": "x", "version": "4", "build": "h0", "sha256": "ab"}'
    in_docker.write("image/repo/conda-meta/x.json", record)
    in_docker.write("image/repo/y-5.dist-info/RECORD", "y.py,sha256=ab,1")
    publish(in_docker.repo, "word", "1")
    publish(in_docker.repo, "other", "1")
    lock(in_docker)
    return in_docker


def word(project, *options):
    ran = project.run(*options)
    assert ran.status == 0, ran.said
    return " ".join(project.log(ran.job("it")).split())


def refusal(project, name, *options):
    ran = project.run("--locked", *options)
    assert (ran.status, ran.job(name)["status"]) == (3, "error"), ran.said
    assert "passed" not in [job["status"] for job in ran.jobs("it")]
    return ran.job(name)["reason"]


def test_the_locked_version_is_installed_saved_and_run_elsewhere(locked, name, monkeypatch):
    assert images_of(locked)[name]["packages"]["debian"]["word"].startswith("1 sha256:")
    assert "://" not in (locked.folder / "matrix.lock").read_text()
    assert word(locked) == "1"
    again = locked.run("--locked")
    assert (again.status, again.job(name)["cached"], again.built) == (0, True, [])

    publish(locked.repo, "word", "2")
    assert command(locked, "images", "save", "../all.tar").status == 0
    forget_images(name)
    locked.store = locked.folder.parent / "offline"
    assert command(locked, "images", "load", "../all.tar").status == 0

    # Apptainer has nothing but the store, and verifies from its archives.
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    locked.engine = "apptainer"
    assert word(locked, "--locked").endswith(PINNED)

    locked.engine = "docker"
    ran = locked.run("--locked")
    assert (ran.status, ran.job(name)["cached"]) == (0, True), ran.said
    assert word(locked, "--locked").endswith(PINNED)

    locked.engine, file = "apptainer", locked.folder / "matrix.lock"
    file.write_text(file.read_text().replace('"word": "1 ', '"word": "0 '))
    assert "word is 1, not 0" in refusal(locked, name)


def test_each_kind_of_drift_is_named_in_a_cached_image_too(locked, name):
    file = locked.folder / "matrix.lock"
    edited = read_lock(file)
    (images,) = edited.images.values()
    images[name].packages["debian"]["gone"] = "3 sha256:00"
    write_lock(edited, file)
    publish(locked.repo, "word", "1", "rebuilt")
    publish(locked.repo, "extra", "7")
    publish(locked.repo, "other", "2")
    withdraw(locked.repo, "other", "1")
    locked.write("image/Dockerfile", DOCKERFILE % "word other extra")
    drift = "extra 7 is added; gone 3 is missing; other is 2, not 1; word 1 has other content"
    for _ in ("made", "cached"):
        assert drift in refusal(locked, name)


PULLED = """
version: 1
axes: {image: [%(name)sa, %(name)sb]}
images:
  pulled: {ref: "%(ref)s"}
  %(name)sa: {build: image, from: pulled}
  %(name)sb: {build: image}
tests: {it: {image: "${image}", run: 'true'}}
"""


@pytest.fixture
def registry(in_docker, name):
    """Two images that start from one in a registry: by `from`, and by their own FROM."""
    in_docker.files = {}
    with served(in_docker.files) as host:
        in_docker.ref = f"{host}/{name}:latest"
        in_docker.digest = push(in_docker.files, name, f"{name} one")
        in_docker.write("matrix.yaml", PULLED % {"name": name, "ref": in_docker.ref})
        in_docker.write("image/Dockerfile", f"FROM {in_docker.ref}\nLABEL {name}=1\n")
        lock(in_docker)
        yield in_docker


def digests(project, *options):
    ran = project.run("--only", "image", *options)
    assert ran.status == 0, ran.said
    return [job["output"] for job in ran.report["jobs"]]


def test_a_ref_is_pulled_by_its_locked_digest_while_that_is_served(registry, name):
    images = images_of(registry)
    assert images["pulled"]["registry_digest"] == registry.digest
    assert images[f"{name}b"]["references"][f"{name}:latest"]["registry_digest"] == registry.digest
    assert "127.0.0.1" not in (registry.folder / "matrix.lock").read_text()
    first = digests(registry)
    forget_images(name)
    push(registry.files, name, f"{name} two")
    assert not set(digests(registry)) & set(first)
    assert digests(registry, "--locked") == digests(registry, "--locked", "--refresh") == first

    assert command(registry, "images", "save", "../all.tar").status == 0
    shutil.rmtree(registry.store)
    forget_images(name)
    registry.files.clear()
    push(registry.files, name, f"{name} two")
    assert registry.digest in refusal(registry, "pulled", "--only", "image")

    registry.files.clear()
    assert command(registry, "images", "load", "../all.tar").status == 0
    assert digests(registry, "--locked") == first


def test_refresh_pulls_a_ref_that_the_engine_has_only_from_the_stores_copy(registry, name):
    first = digests(registry, "--keep-images")
    forget_images(name)
    push(registry.files, name, f"{name} two")
    assert digests(registry, "--keep-images") == first
    assert not set(digests(registry, "--refresh")) & set(first)


def test_a_new_base_takes_along_the_locked_images_that_are_built_on_it(registry, name):
    before = entries(registry)
    lock(registry, "--where", f"image == '{name}b'")
    assert entries(registry) == before

    text = (registry.folder / "matrix.yaml").read_text().replace("image: [", "image: [pulled, ")
    registry.write("matrix.yaml", text)
    push(registry.files, name, f"{name} two")
    said = lock(registry, "--refresh", "--where", "image == 'pulled'")
    assert (f"image:{name}a" in said, f"{name}b" in said) == (True, False)


def test_an_image_that_the_lock_lacks_or_defines_otherwise_stops_the_run(registry, name):
    matrix, file = registry.folder / "matrix.yaml", registry.folder / "matrix.lock"
    text = matrix.read_text()
    for edited, message in (
        (text.replace("pulled", "renamed"), "has no image renamed"),
        (text.replace(":latest", ":other"), "defines the image pulled otherwise"),
    ):
        matrix.write_text(edited)
        ran = registry.run("--locked")
        assert (ran.status, message in ran.said) == (2, True)
    matrix.write_text(text)
    registry.write("image/Dockerfile", f"FROM {registry.ref}2\n")
    assert "lacks this image's FROM" in refusal(registry, f"{name}b", "--only", "image")
    (cpu,) = entries(registry)["images"]
    file.write_text(file.read_text().replace(f'"{cpu}"', '"vax"'))
    assert f"has no image pulled for {cpu}" in refusal(registry, "pulled")


@pytest.fixture
def no_new_base():
    """A pinned base that stayed in the engine would be the one that later locked runs prefer."""
    listing = ["docker", "images", "linkmatrix/debian", "--format", "{{.Repository}}:{{.Tag}}"]

    def tags():
        return set(subprocess.check_output(listing, text=True).split())

    before = tags()
    yield
    for tag in tags() - before:
        subprocess.run(["docker", "rmi", tag], check=True, capture_output=True)


@pytest.mark.long
def test_debian_made_again_from_the_lock_agrees_with_it(in_docker, no_new_base):
    in_docker.matrix("tests: {it: {image: base, run: test ! -e /etc/apt/preferences.d/lock}}")
    lock(in_docker)
    ran = in_docker.run("--locked", "--refresh")
    assert (ran.status, ran.job("base")["cached"]) == (0, False), ran.said
