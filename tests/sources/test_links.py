"""Symbolic links in a source."""

import os
import shutil

import pytest
from git_projects import Project, contents, write

from linkmatrix.sources import links
from linkmatrix.store import tree


@pytest.fixture
def source(tmp_path):
    write(tmp_path / "common", {"state": "ok", "sub/b.c": "two"})
    return write(tmp_path / "src", {"a.c": "one"})


def link(folder, targets):
    for name, target in targets.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)


def links_in(folder):
    return {entry.path: entry.content for entry in tree.entries(folder) if entry.kind == "link"}


@pytest.mark.parametrize(
    ("targets", "path"),
    [
        ({"src/it": "{top}/common"}, "it/state"),
        ({"src/it": "../common"}, "it/state"),
        ({"src/it": "{top}/common/state"}, "it"),
        ({"src/deep/it": "../../common/state"}, "deep/it"),
        ({"src/it": "next/state", "src/next": "../hop", "hop": "common"}, "it"),
        ({"src/it": "../other", "other/next": "../common"}, "it/next/state"),
        ({"src/it": "next/../state", "src/next": "../common/sub"}, "it"),
    ],
)
def test_what_an_outward_link_leads_to_is_taken_and_hashed(take, source, tmp_path, targets, path):
    link(tmp_path, {name: target.format(top=tmp_path) for name, target in targets.items()})
    before = take(dir="src")
    write(tmp_path, {"common/state": "bad"})
    after = take(dir="src")
    assert [(taken.path / path).read_text() for taken in (before, after)] == ["ok", "bad"]
    assert tree.entries_digest(tree.entries(after.path)) == after.digest


def test_a_link_back_into_the_source_leads_to_its_copy(take, source, tmp_path):
    link(source, {"sub/absolute": source / "a.c", "round": "../src/a.c", "later": source / "a.o"})
    assert links_in(take(dir="src").path) == {
        "sub/absolute": "../a.c",
        "round": "a.c",
        "later": "a.o",
    }


def test_cycles_end(take, source, tmp_path):
    link(source, {"it": "../common", "self": "self", "up": "..", "here": "."})
    link(tmp_path / "common", {"back": "../src", "sub/top": tmp_path / "common", "sub/up": ".."})
    assert links_in(take(dir="src").path) == {
        "self": "self",
        "up": "..",
        "here": ".",
        "it/back": "..",
        "it/sub/top": "..",
        "it/sub/up": "..",
    }


def test_a_dangling_link_stays_until_its_target_appears(take, source, tmp_path):
    link(source, {"it": "../later", "pipe": "../pipe", "below": "../common/state/x"})
    os.mkfifo(tmp_path / "pipe")
    assert list(links_in(take(dir="src").path)) == ["below", "it", "pipe"]
    write(tmp_path, {"later": "here"})
    assert contents(take(dir="src").path) == {"a.c": "one", "it": "here"}


def test_a_dangling_link_of_a_linked_folder_finds_no_new_neighbour(take, source, tmp_path):
    link(tmp_path, {"src/it": "../common", "common/a.c": "../a.c"})
    assert not (take(dir="src").path / "it/a.c").exists()


def test_a_link_into_the_system_is_left_to_the_image(take, source):
    targets = {"cc": "/usr/bin/env", "headers": "/usr/include", "null": "/dev/null"}
    link(source, targets)
    assert links_in(take(dir="src").path) == targets


def test_ignore_and_patches_reach_behind_a_link_and_change_nothing_there(take, source, tmp_path):
    link(source, {"it": "../common", "build": "../common"})
    patch = "--- a/it/state\n+++ b/it/state\n@@ -1 +1 @@\n-old\n+new\n"
    write(tmp_path, {"common/state": "old\n", "fix.patch": patch})
    taken = take(dir="src", ignore=["build/", "/it/sub"], patches=["fix.patch"])
    assert contents(taken.path) == {"a.c": "one", "it/state": "new\n"}
    assert (tmp_path / "common/state").read_text() == "old\n"


def test_a_committed_link_brings_only_what_its_project_tracks(take, source, tmp_path):
    project = Project(tmp_path / "repo", {"shared/s.c": "shared"})
    kept = {"out": str(tmp_path / "common"), "config": "../.git/config", "env": "../.env"}
    link(project.path / "lib", {"shared": "../shared", **kept})
    project.commit({})
    write(project.path, {".env": "private"})
    link(project.path / "lib", {"own": "../../common/state"})
    taken = take(dir="repo/lib").path
    assert links_in(taken) == kept
    assert ((taken / "shared/s.c").read_text(), (taken / "own").read_text()) == ("shared", "ok")

    link(source, {"through": "../repo/lib/out/state"})
    assert list(links_in(take(dir="src").path)) == ["through"]


def test_the_links_of_a_commit_and_an_archive_stay_links(take, source, tmp_path):
    targets = {"absolute": str(tmp_path / "common"), "gone": "nowhere", "relative": "../common"}
    link(source, targets)
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", "tar", tmp_path, "src")
    Project(source).commit({})
    packed = {"url": archive.name, "sha256": tree.file_digest(archive)}
    for keys in ({"git": "src", "ref": "main"}, packed, {"dir": "src"}):
        assert links_in(take(**keys).path) == targets


@pytest.mark.parametrize("target", ["{top}/common", "{top}/common/sub/b.c", "../../../../common"])
def test_the_state_behind_a_link_changes_with_the_files_there(source, store, tmp_path, target):
    link(source, {"it": target.format(top=tmp_path), "in": "a.c", "null": "/dev/null"})
    link(tmp_path / "common", {"loop": "."})
    before = links.state_behind(source, store)
    assert (list(before), links.state_behind(source, store)) == (["it"], before)
    write(tmp_path, {"common/sub/b.c": "three"})
    assert links.state_behind(source, store) != before


def test_too_many_files_behind_a_link_count_as_changed(source, store, tmp_path, monkeypatch):
    monkeypatch.setattr(links, "_MOST_WATCHED_FILES", 2)
    link(source, {"it": tmp_path / "common"})
    assert links.state_behind(source, store) != links.state_behind(source, store)


def test_an_edit_behind_a_link_is_built(on_each_engine):
    project = on_each_engine
    state = project.write("common/state", "ok")
    link(project.folder, {"src/common": state.parent})
    project.matrix("builds: {it: {image: base, source: {dir: src}, run: grep ok common/state}}")
    assert (project.run().status, project.run().built) == (0, [])
    state.write_text("bad")
    assert project.run().job("it")["status"] == "failed"


@pytest.mark.parametrize("keys", ["git: src, ref: main", "dir: src"])
def test_on_the_host_an_edit_behind_a_link_that_stayed_is_built(project, keys):
    state = project.write("common/state", "ok")
    link(project.folder, {"src/common": state.parent})
    Project(project.folder / "src").commit({})
    project.matrix("builds: {it: {source: {" + keys + "}, run: grep ok common/state}}")
    assert (project.run().status, project.run().built) == (0, [])
    state.write_text("bad")
    assert project.run().job("it")["status"] == "failed"


IMAGE = """
    version: 1
    axes: {only: [one]}
    images: {base: {debian: trixie}, own: {build: context, from: base}}
    tests: {it: {image: own, run: cat /state}}
    """


def test_an_edit_behind_a_link_of_a_build_context_reaches_the_image(in_docker):
    in_docker.write("matrix.yaml", IMAGE)
    in_docker.write("common/Dockerfile", "FROM base\nCOPY state /state\n")
    link(
        in_docker.folder / "context",
        {name: f"../common/{name}" for name in ("Dockerfile", "state")},
    )
    for word in ("one", "two"):
        in_docker.write("common/state", word)
        assert in_docker.log(in_docker.run().job("it")).strip() == word


def test_a_dockerfile_behind_a_link_that_is_not_followed_is_refused(in_docker, tmp_path):
    in_docker.write("matrix.yaml", IMAGE)
    write(tmp_path, {"Dockerfile": "FROM base\n"})
    link(in_docker.folder, {"context/Dockerfile": tmp_path / "Dockerfile"})
    Project(in_docker.folder).commit({})
    ran = in_docker.run()
    assert (ran.status, "context/Dockerfile is a link" in ran.said) == (2, True)
