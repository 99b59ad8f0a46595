"""Only what linkmatrix made is ever removed, and only its owner can read it."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from git_projects import Project

from linkmatrix.cli import main
from linkmatrix.store.layout import PARTS
from linkmatrix.store.store import Store

SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55\n"
HASH = "a" * 64
MATRIX = "builds: {it: {source: {dir: code}, caches: [cc], run: cp file $OUT}}"


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def state(folder):
    return {
        path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
    }


def gc_all(store):
    return main(["gc", "--all", "--store", str(store)])


def unmark(store):
    """Makes it what version 0.1 left."""
    (store / "LINKMATRIX-STORE.TAG").unlink(missing_ok=True)
    for folder in (store, *(store / part for part in PARTS)):
        folder.chmod(0o755)


def open_to_others(folder):
    """The files that the group or anyone else can reach."""
    if not folder.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH):
        return []
    found = []
    for path in folder.iterdir():
        if path.is_dir():
            found += open_to_others(path)
        elif path.lstat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
            found.append(path.name)
    return found


@pytest.fixture
def built(project):
    project.write("code/file", "text")
    project.matrix(MATRIX)
    assert project.run().built == ["it"]
    return project


@pytest.mark.parametrize(
    "files",
    [
        {"CACHEDIR.TAG": SIGNATURE, "scratch/thesis.tex": "mine"},
        {"CACHEDIR.TAG": SIGNATURE, "trees/oak": "mine"},
        {"CACHEDIR.TAG": SIGNATURE + "# by cargo\n"},
        {"CACHEDIR.TAG": SIGNATURE, "20250101-000000-000/report.json": "{}"},
        {"CACHEDIR.TAG": SIGNATURE, **{f"{part}/a.txt": "mine" for part in PARTS}},
        {".bashrc": "mine"},
    ],
)
def test_a_foreign_folder_is_refused_and_left_as_it_is(project, files):
    fill(project.store, files)
    before = state(project.store)
    project.matrix("tests: {it: {run: 'true'}}")
    assert (project.run().status, gc_all(project.store)) == (2, 2)
    assert state(project.store) == before


def test_a_store_with_no_mark_is_known_full_and_emptied(built):
    unmark(built.store)
    again = built.run()
    assert (again.status, again.built) == (0, [])
    assert gc_all(built.store) == 0
    unmark(built.store)
    assert built.run().built == ["it"]


@pytest.mark.parametrize("count", [0, 2, 5])
def test_a_store_with_no_mark_that_was_killed_as_it_was_made(tmp_path, count):
    fill(tmp_path, {"CACHEDIR.TAG": SIGNATURE})
    for part in PARTS[:count]:
        (tmp_path / part).mkdir()
    assert gc_all(tmp_path) == 0


def test_commands_that_make_one_store_at_once_all_get_it(tmp_path):
    barrier = Barrier(4)

    def make(root):
        barrier.wait(60)
        return Store(root).public_name("key")

    with ThreadPoolExecutor(4) as pool:
        for number in range(20):
            assert len(set(pool.map(make, [tmp_path / str(number) / "store"] * 4))) == 1


def test_files_of_other_names_outlast_a_run_and_gc(built):
    names = ["notes", "scratch/thesis.tex", "scratch/old.d/a", "trees/oak/a", "records/a.json"]
    names += ["areas/mine/a/b", "areas/caches/notes.txt", "areas/logs/a", "locks/running/notes"]
    fill(built.store, dict.fromkeys(names, "mine"))
    assert (built.run().status, gc_all(built.store)) == (0, 0)
    assert [name for name in names if not (built.store / name).exists()] == []
    left = {path.name for path in built.store.glob("areas/*/*")}
    assert left == {"a", "notes.txt"}


@pytest.mark.parametrize("link", ["scratch", "trees", "areas", "areas/caches", f"trees/{HASH}"])
def test_nothing_behind_a_link_is_removed(project, link):
    elsewhere = project.folder / "elsewhere"
    names = [f"{HASH}/a", "aaaaaaaaaaaa.bbbbbbbbbbbb", "caches/cc/a", "thesis.tex"]
    fill(elsewhere, dict.fromkeys(names, "mine"))
    Store(project.store).area("caches", "cc").rmdir()
    if (project.store / link).exists():
        (project.store / link).rename(project.folder / "moved")
    (project.store / link).symlink_to(elsewhere)
    project.matrix("tests: {it: {run: 'true'}}")
    assert (project.run().status, gc_all(project.store)) == (0, 0)
    assert [name for name in names if not (elsewhere / name).exists()] == []


def test_nobody_else_can_read_what_the_store_holds(on_each_engine):
    project = on_each_engine
    repository = Project(project.folder / "private", {"file": "private"})
    project.write("code/file", "private").chmod(0o600)
    project.matrix(f"""
        builds:
          it: {{image: base, source: {{dir: code}}, keep_tree: true, run: cat file | tee $OUT/a}}
          git: {{image: base, source: {{git: '{repository.path.as_uri()}', ref: main}}, run: ls}}
        """)
    project.store.mkdir()
    project.store.chmod(0o755)
    umask = os.umask(0o022)
    try:
        assert project.run().status == 0
    finally:
        os.umask(umask)
    assert open_to_others(project.store) == ["CACHEDIR.TAG"]


def test_what_an_older_store_holds_becomes_private(built):
    unmark(built.store)
    assert main(["gc", "--store", str(built.store)]) == 0
    assert set(open_to_others(built.store)) <= {"CACHEDIR.TAG"}
