"""`gc` frees the images that its store made, and no image that anyone else needs."""

import json
import uuid
from datetime import date, timedelta

import docker
import pytest

from linkmatrix.cli import main
from linkmatrix.engines.docker import made_images
from linkmatrix.store.store import Store


@pytest.fixture
def api():
    return docker.from_env().api


@pytest.fixture
def own(in_docker, api):
    """A project whose only image is new, and has no base."""
    project, sign = in_docker, uuid.uuid4().hex
    project.write("own/Dockerfile", f"FROM scratch\nCOPY sign /\nLABEL sign={sign}\n")
    project.write("own/sign", sign)
    project.HEAD = "version: 1\nimages: {own: {build: own}}\n"
    project.matrix("tests: {it: {image: own, run: 'true'}}")
    project.made = lambda: api.images(filters={"label": f"sign={sign}"})
    assert project.run("--only", "image").status == 0
    yield project
    for image in project.made():
        api.remove_image(image["Id"], force=True)


@pytest.fixture
def gc(capfd):
    def gc(store, *options):
        capfd.readouterr()
        assert main(["gc", "--json", "--store", str(store), *options]) == 0
        return json.loads(capfd.readouterr().out)["images"]

    return gc


def test_an_image_goes_once_it_is_old_enough_and_no_command_uses_it(own, gc):
    (image,) = own.made()
    assert gc(own.store) == gc(own.store, "--max-size", "0") == []
    with Store(own.store).in_use():
        own.run("--only", "image")
        assert gc(own.store, "--all") == []
    assert (gc(own.store, "--all", "--dry-run"), own.made()) == (image["RepoTags"], [image])
    assert (gc(own.store, "--all"), own.made()) == (image["RepoTags"], [])


def test_an_image_that_lost_its_tag_to_a_refresh_goes_too(own, gc):
    own.run("--only", "image", "--refresh")
    assert len(own.made()) == 2
    assert (len(gc(own.store, "--all")), own.made()) == (2, [])


def test_another_store_never_frees_it_and_keeps_it_for_a_month(own, gc, monkeypatch):
    maker, own.store = own.store, own.store.with_name("other")
    assert own.run("--only", "image").job("own")["cached"]
    assert gc(maker, "--all") == []
    monkeypatch.setattr(made_images, "_today", lambda: date.today() + timedelta(32))
    assert (gc(own.store, "--all"), len(own.made())) == ([], 1)
    assert (len(gc(maker, "--all")), own.made()) == (1, [])


def test_a_container_or_a_users_tag_keeps_it(own, gc, api):
    (image,) = own.made()
    limits = api.create_host_config(mem_limit="64m", network_mode="none")
    container = api.create_container(image["Id"], "never-started", host_config=limits)
    try:
        assert gc(own.store, "--all", "--dry-run") == gc(own.store, "--all") == []
    finally:
        api.remove_container(container)
    tag = f"linkmatrix-tests/mine:{uuid.uuid4().hex}"
    api.tag(image["Id"], tag)
    gc(own.store, "--all")
    assert [each["RepoTags"] for each in own.made()] == [[tag]]


def test_with_the_engine_down_the_store_is_freed_and_the_image_later(own, gc, monkeypatch, capfd):
    def refuse(_):
        raise ConnectionRefusedError

    with monkeypatch.context() as patched:
        patched.setattr("linkmatrix.engines.docker.connection.Connection.open", refuse)
        assert main(["gc", "--all", "--store", str(own.store)]) == 0
    assert "no Docker engine answers" in capfd.readouterr().err
    assert not list(own.store.glob("trees/*"))
    assert (len(gc(own.store, "--all")), own.made()) == (1, [])
