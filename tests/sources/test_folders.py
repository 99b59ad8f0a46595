import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from docs_examples import blocks
from git_projects import Project, contents, write

from linkmatrix.errors import InputError
from linkmatrix.sources.ignore import Ignore
from linkmatrix.sources.kinds import folder
from linkmatrix.store import tree
from linkmatrix.store import tree as hashes

PATCH = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-old\n+new\n"


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "src", {"a.c": "old\n", "docs/index.rst": "old\n"})


def test_the_tree_is_what_was_hashed(take, source):
    (source / "link").symlink_to("./a.c")
    (source / "empty").mkdir()
    os.mkfifo(source / "pipe")
    taken = take(dir="src")
    assert tree.entries_digest(tree.entries(taken.path)) == taken.digest
    assert sorted(path.name for path in taken.path.iterdir()) == ["a.c", "docs", "empty", "link"]


def test_touching_a_file_changes_nothing(take, source):
    before = take(dir="src")
    os.utime(source / "a.c", (1, 1))
    assert take(dir="src") == before


@pytest.mark.parametrize(
    "change",
    [
        lambda source: write(source, {"a.c": "new\n"}),
        lambda source: (source / "a.c").chmod(0o755),
        lambda source: (source / "a.c").rename(source / "b.c"),
        lambda source: (source / "link").symlink_to("nowhere"),
    ],
)
def test_bytes_names_modes_and_links_change_the_digest(take, source, change):
    before = take(dir="src")
    change(source)
    assert take(dir="src").digest != before.digest


def test_a_settled_file_is_read_once_and_a_young_one_every_time(take, source, monkeypatch):
    take(dir="src")
    read = []
    monkeypatch.setattr(hashes, "file_digest", _spy(tree.file_digest, read))
    monkeypatch.setattr(hashes, "_RACY_NANOSECONDS", 10**15)
    take(dir="src")
    take(dir="src")
    assert len(read) == 4
    monkeypatch.setattr(hashes, "_RACY_NANOSECONDS", -(10**9))
    take(dir="src")
    take(dir="src")
    assert len(read) == 6


def _spy(function, calls):
    return lambda path: calls.append(path) or function(path)


def test_an_edit_that_keeps_size_and_mtime_is_seen(take, source, monkeypatch):
    monkeypatch.setattr(hashes, "_RACY_NANOSECONDS", -(10**9))
    take(dir="src")
    file, was = source / "a.c", (source / "a.c").stat()
    while file.stat().st_ctime_ns == was.st_ctime_ns:
        file.write_text("new\n")
        os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert contents(take(dir="src").path)["a.c"] == "new\n"


def test_a_file_edited_while_it_is_taken_does_not_stand_for_its_old_self(take, source, monkeypatch):
    scan = folder._scan
    with monkeypatch.context() as patched:
        patched.setattr(folder, "_scan", lambda *a: (scan(*a), write(source, {"a.c": "new\n"}))[0])
        take(dir="src")
    write(source, {"a.c": "old\n"})
    assert contents(take(dir="src").path)["a.c"] == "old\n"


def test_git_the_store_and_tagged_folders_are_never_taken(take, tmp_path):
    names = ["a.c", ".git/HEAD", "sub/.git", ".venv/x", ".nox/x", "out/reports/CACHEDIR.TAG"]
    write(tmp_path, dict.fromkeys(names, ""))
    assert [path.name for path in take(dir=".").path.iterdir()] == ["a.c"]


def test_what_git_tracks_is_taken_even_from_a_cache(take, tmp_path):
    names = ["tests/tagged/CACHEDIR.TAG", "tests/tagged/deep/case.sh", ".nox/plugin.py", "a/.venv"]
    project = Project(tmp_path / "repo", dict.fromkeys(names, ""))
    write(project.path, {"tests/tagged/deep/made": "", ".nox/env/made": "", "b/CACHEDIR.TAG": ""})
    assert sorted(contents(take(dir="repo").path)) == sorted(names)
    assert take(dir="repo").digest == take(git="repo", ref="main").digest


def test_a_cache_is_taken_when_ignore_keeps_it_by_name_but_the_store_never(take, tmp_path):
    write(tmp_path, dict.fromkeys(["vendor/CACHEDIR.TAG", "vendor/v.c", ".venv/x", ".nox/x"], ""))
    taken = take(dir=".", ignore=["!*/", "!/vendor", "!.venv/", "!store"])
    assert sorted(contents(taken.path)) == [".venv/x", "vendor/CACHEDIR.TAG", "vendor/v.c"]


def test_the_products_of_a_build_in_the_checkout_do_not_stand_in_for_an_edit(project):
    files = {"Makefile": "app: app.o\n", ".gitignore": "app\n*.o\n", "app.c": "int main() {}\n"}
    checkout = Project(project.folder / "src", files).path
    subprocess.run(["make", "-sC", checkout], check=True)
    project.matrix("builds: {it: {source: {dir: src}, run: make}}")
    assert project.run().status == 0
    write(checkout, {"app.c": "a syntax error"})
    assert project.run().job("it")["status"] == "failed"


@pytest.mark.parametrize("glob", ["docs/**/*.rst", "*.rst", "docs", "docs/", "docs/**"])
def test_ignored_files_come_and_go_unseen(take, source, glob):
    before = take(dir="src", ignore=[glob])
    assert contents(before.path) == {"a.c": "old\n"}
    write(source, {"docs/new/deep/page.rst": "text"})
    assert take(dir="src", ignore=[glob]) == before
    write(source, {"docs/new/deep/page.rst": None, "docs/index.rst": None})
    assert take(dir="src", ignore=[glob]) == before


def test_a_folder_stays_when_only_some_kinds_of_its_files_are_ignored(take, source):
    assert (take(dir="src", ignore=["docs/**/*.rst"]).path / "docs").is_dir()
    assert not (take(dir="src", ignore=["docs/**"]).path / "docs").exists()


@pytest.mark.parametrize(
    ("globs", "ignored", "kept"),
    [
        (["*.md"], ["a.md", "x/y/a.md"], ["a.mdx"]),
        (["/*.md"], ["a.md"], ["x/a.md"]),
        (["docs/*.rst"], ["docs/a.rst"], ["docs/x/a.rst", "x/docs/a.rst"]),
        (["./docs/**/*.rst"], ["docs/a.rst", "docs/x/y/a.rst"], ["docs/Makefile.am"]),
        (["build/"], ["build/a", "x/build/a"], ["build"]),
        (["docs/**", "!docs/Makefile.am"], ["docs/a.rst"], ["docs/Makefile.am"]),
    ],
)
def test_globs_read_as_in_gitignore(globs, ignored, kept):
    assert [path for path in ignored + kept if Ignore(globs).covers(path)] == ignored


def test_patches_apply_in_a_store_inside_a_checkout_and_may_edit_ignored_files(
    take, source, tmp_path
):
    Project(tmp_path)
    header = "diff --git a/a.c b/a.c\n"
    write(tmp_path, {"fix.patch": header + PATCH.format("a.c") + PATCH.format("docs/index.rst")})
    taken = take(dir="src", patches=["fix.patch"], ignore=["docs"])
    assert contents(taken.path) == {"a.c": "new\n"}
    write(tmp_path, {"fix.patch": PATCH.format("a.c").replace("new", "newer")})
    assert (
        contents(take(dir="src", patches=["fix.patch"], ignore=["docs"]).path)["a.c"] == "newer\n"
    )
    assert (source / "a.c").read_text() == "old\n"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"dir": "nowhere"}, "nowhere does not exist"),
        ({"dir": "src/a.c"}, "not a folder"),
        ({"dir": "src", "patches": ["none.patch"]}, "cannot read the patch"),
        ({"dir": "src", "patches": ["stale.patch"]}, "stale.patch does not apply"),
        ({"dir": "src", "patches": ["crlf.patch"]}, "CRLF"),
    ],
)
def test_mistakes_are_named(take, source, tmp_path, keys, message):
    crlf = PATCH.format("a.c").replace("\n", "\r\n")
    write(tmp_path, {"stale.patch": PATCH.format("gone.c"), "crlf.patch": crlf})
    with pytest.raises(InputError, match=message):
        take(**keys)


def test_many_threads_get_one_tree(take, source):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: take(dir="src"), range(16)))) == 1


def test_the_example_of_the_manual_gives_what_it_says(take, tmp_path):
    names = ["a.c", "docs/x/a.rst", "README.md", "LICENSE.md", "build/a.o", "sub/build/b.c"]
    write(tmp_path / "library", dict.fromkeys(names, "old\n"))
    write(tmp_path, {"patches/soname.patch": PATCH.format("a.c")})
    taken = take(**yaml.safe_load(blocks("reference/sources.md", "yaml")[0])["source"])
    assert contents(taken.path) == {"a.c": "new\n", "LICENSE.md": "old\n", "sub/build/b.c": "old\n"}
