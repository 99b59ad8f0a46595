"""Folders in which somebody has run make by hand."""

import os
import subprocess

import pytest
from git_projects import Project, write

MAIN = "int main() {}\n"
GENERATED = {
    ".gitignore": "ver.h\n",
    "Makefile": "all: ver.h\n\tgrep good ver.h\nver.h: ver.in\n\tcp $< $@\n",
    "ver.in": "good\n",
    "other.c": "",
}


def written_in_order(folder, *names):
    for time, name in enumerate(names, 1000):
        os.utime(folder / name, (time, time))


@pytest.fixture
def generated(project):
    checkout = Project(project.folder / "src", GENERATED).path
    write(checkout, {"ver.h": "good\n"})
    return checkout


def test_an_ignored_file_is_made_again_only_when_make_would_in_the_folder(project, generated):
    write(generated, {"ver.in": "bad\n"})
    project.matrix("builds: {it: {source: {dir: src}, run: make}}")
    written_in_order(generated, "ver.in", "ver.h", "other.c")
    assert project.run().job("it")["status"] == "passed"
    written_in_order(generated, "ver.h", "ver.in", "other.c")
    assert project.run().job("it")["status"] == "failed"


def test_a_patched_file_is_newer_than_its_product(project, generated):
    write(project.folder, {"p": "--- a/ver.in\n+++ b/ver.in\n@@ -1 +1 @@\n-good\n+bad\n"})
    project.matrix("builds: {it: {source: {dir: src, patches: [p]}, run: make}}")
    assert project.run().job("it")["status"] == "failed"


def test_a_program_outside_git_is_made_again_even_if_it_is_the_newest_file(project):
    folder = write(project.folder / "src", {"a.c": MAIN})
    subprocess.run(["make", "-sC", folder, "a"], check=True)
    write(folder, {"a.c": "garbage"})
    written_in_order(folder, "a.c", "a")
    project.matrix("builds: {it: {source: {dir: src}, run: make a}}")
    assert project.run().job("it")["status"] == "failed"


def test_a_prebuilt_library_that_git_ignores_is_used(project):
    checkout = Project(project.folder / "src", {".gitignore": "*.so\n", "a.c": MAIN}).path
    subprocess.run(["gcc", "-shared", "a.c", "-o", "libv.so"], cwd=checkout, check=True)
    project.matrix("builds: {it: {source: {dir: src}, run: gcc a.c -L. -lv}}")
    assert project.run().status == 0


def test_a_product_that_the_build_left_alone_is_still_old_in_its_kept_tree(project):
    folder = write(project.folder / "src", {"a.c": MAIN, "check.c": MAIN})
    subprocess.run(["make", "-sC", folder, "a", "check"], check=True)
    write(folder, {"check.c": "garbage"})
    project.matrix(
        "builds: {it: {source: {dir: src}, run: make a, keep_tree: true}}\n"
        "tests: {t: {needs: it, run: 'cd $TREE_IT; make -q a; ! make check'}}"
    )
    assert project.run().job("t")["status"] == "passed"


def test_a_source_without_products_has_one_time(take, tmp_path):
    checkout = Project(tmp_path / "repo", {".gitignore": "*.o\n", "tracked.a": ""}).path
    write(checkout, {"new.c": "", "dropped.o": ""})
    assert take(dir="repo", ignore=["*.o"]).ages == {}
    assert take(dir="repo").ages == {"dropped.o": 1}


def test_an_ignored_folder_is_a_product_too(take, tmp_path):
    checkout = Project(tmp_path / "repo", {".gitignore": "deps/\n", "deps.txt": ""}).path
    write(checkout, {"deps/x": ""})
    written_in_order(checkout, "deps/x", "deps", "deps.txt")
    assert take(dir="repo").ages == {"deps/x": 2, "deps": 1}
