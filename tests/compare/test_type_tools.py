"""Types that were not compared never pass for compared."""

import json
import os
import shutil
from pathlib import Path

import pytest
from git_projects import SIGNED, Project

from linkmatrix.cli import main
from linkmatrix.execute.jobs import libabigail

FILES = {
    "x.h": "struct box { int width, height; }; int width(struct box *);",
    "x.c": '#include "x.h"\nint width(struct box *box) { return box->width; }',
}
SWAP = ("width, height", "height, width")
BUILD = "cc -g -shared -fPIC x.c -o out/libx.so; cp x.h out"


@pytest.fixture(scope="module")
def sides(builds):
    return builds.make(BUILD, FILES), builds.make(BUILD, FILES)


@pytest.fixture
def replace_tool(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


def test_with_no_libabigail_the_page_names_its_package(builds, sides, tmp_path, monkeypatch):
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(tmp_path))
    compared = builds.compare(*sides)
    assert (compared.verdict, "`abigail-tools`" in compared.page) == ("review", True)
    assert builds.compare(*sides, "*").verdict == "safe"


def test_an_identical_library_is_not_read(builds):
    script = BUILD.replace("-g", "-g -ffile-prefix-map=$PWD=.")
    sides = builds.make(script, FILES), builds.make(f"{script}; touch out/new", FILES)
    assert builds.compare(*sides).found.outputs == ()


@pytest.mark.parametrize(
    ("tool", "script", "shown"),
    [
        ("abidw", "kill -SEGV $$", "abidw ended with status 139"),
        ("abidw", "true", "abidw wrote nothing"),
        ("abidw", "echo '<abi-corpus>' > out/abi.xml", "no element found"),
        ("abidw", "sleep 60", "did not end within"),
        ("abidiff", "echo damaged; exit 1", "abidiff ended with status 1: damaged"),
    ],
)
def test_a_tool_that_fails_is_no_pass(
    builds, sides, replace_tool, monkeypatch, tool, script, shown
):
    monkeypatch.setattr(libabigail, "SECONDS", 1 if "sleep" in script else 60)
    replace_tool(tool, f'test "$1" != --version || exec echo "$0"\n{script}')
    compared = builds.compare(*sides)
    assert (compared.verdict, shown in compared.page) == ("review", True)


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        (SWAP, "unsafe"),
        (("RED, GREEN", "GREEN, RED"), "review"),
        (("return", "return 1 +"), "safe"),
    ],
)
def test_where_abidw_aborts_on_all_types_a_changed_header_needs_a_look(
    builds, replace_tool, edit, verdict
):
    real = shutil.which("abidw")
    replace_tool("abidw", f'case "$*" in *--load-all-types*) kill -ABRT $$; esac; exec {real} "$@"')
    files = {**FILES, "x.h": FILES["x.h"] + "enum { RED, GREEN };"}
    compared = builds.compare(builds.make(BUILD, files), builds.make(BUILD, files, edit))
    assert compared.verdict == verdict
    assert ("other types in `x.h`" in compared.page) == (verdict != "safe")


@pytest.mark.parametrize("flag", ["-g0", "-g1", "-gsplit-dwarf"])
def test_debug_information_with_no_types_is_not_called_compared(builds, sides, flag):
    bare = builds.make(BUILD.replace("-g", f"-g {flag}"), FILES, SWAP)
    assert builds.compare(sides[0], bare).verdict == "review"
    assert "no break" not in builds.compare(bare, sides[0]).page


def test_backport_and_compare_both_find_a_swap(project, capfd):
    repository = Project(project.folder / "p", FILES)
    repository.git("switch", "-c", "pr")
    swapped = {"x.h": FILES["x.h"].replace(*SWAP)}
    repository.commit(swapped, "Swap", SIGNED, "bot:notacherrypick")
    script = BUILD.replace("out", "$OUT")
    project.matrix(f"builds: {{lib: {{source: {{git: p, ref: main}}, run: '{script}'}}}}")

    def answer(*words, store=project.store):
        capfd.readouterr()
        main([*words, "--json", f"--store={store}"])
        return json.loads(capfd.readouterr().out)

    found = answer("backport", "--engine=host", "--repo=p", "--base=main", "--head=pr")
    assert [each["kind"] for each in found["regressions"]] == ["abi"]
    reports = found["context"]["base_report"], found["context"]["head_report"]
    assert answer("compare", *reports, store="empty")["verdict"] == "unsafe"
    assert not Path("empty").exists()
    for ref in ("main", "pr"):
        project.run(f"--source-ref=lib={ref}", f"--reports={ref}")
    assert answer("compare", "main/latest", "pr/latest")["verdict"] == "unsafe"
    assert answer("compare", "main/latest", "pr/latest", store="empty")["verdict"] == "review"
