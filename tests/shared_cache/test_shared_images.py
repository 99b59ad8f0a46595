"""Runners whose engine lacks the image, too."""

import subprocess
import uuid

import pytest

from linkmatrix.cli import main

MATRIX = """
version: 1
axes: {only: [one]}
images:
  base: {debian: trixie}
  %s: {build: image, from: base}
builds: {it: {image: %s, run: 'cp /random /usr/bin/true $OUT'}}
checks: {links: {build: it}}
"""


@pytest.fixture
def forget_image(runners, project):
    """Gives a function that takes the test's own image out of the engine."""
    name = f"shared{uuid.uuid4().hex}"
    project.engine = "docker"
    project.write("matrix.yaml", MATRIX % (name, name))
    project.write("image/Dockerfile", f"FROM x\nRUN echo {name} $(date +%N) > /random\n")

    def forget():
        listing = ["docker", "images", f"linkmatrix/{name}", "--format", "{{.Repository}}:{{.Tag}}"]
        for tag in subprocess.check_output(listing, text=True).split():
            subprocess.run(["docker", "rmi", tag], check=True, capture_output=True)

    yield forget
    forget()


def digests(ran):
    return {job["name"]: job["output"] for job in ran.report["jobs"]}


def test_the_image_comes_from_the_cache_and_with_it_the_builds(runners, forget_image):
    first = runners.new()
    assert (first.status, first.built) == (0, ["it"])
    forget_image()
    ran = runners.new("--untrusted")
    assert digests(ran) == digests(first)
    assert all(job["cached"] for job in ran.report["jobs"])
    assert runners.notes(ran) == []


def test_an_untrusted_run_offers_no_image(runners, forget_image):
    assert runners.new("--untrusted", "--only", "image").status == 0
    assert runners.entries() == []


@pytest.mark.long
def test_a_damaged_image_is_made_again_and_mended(runners, forget_image):
    runners.new()
    forget_image()
    for entry in runners.entries("*/packs"):
        entry.write_bytes(b"")
    rebuilt = runners.new()
    assert (rebuilt.status, rebuilt.built, len(runners.notes(rebuilt))) == (0, ["it"], 1)
    forget_image()
    assert digests(runners.new()) == digests(rebuilt)


@pytest.mark.long
def test_a_locked_run_takes_its_image_from_the_cache(runners, project, forget_image):
    assert main(["lock", "--store", str(project.store)]) == 0
    first = runners.new("--locked")
    forget_image()
    ran = runners.new("--locked")
    assert (ran.status, ran.built, digests(ran)) == (0, [], digests(first))
