"""A new snapshot links the files that the store has, and never writes into one."""

import pytest
from git_projects import Project

from linkmatrix.store import tree

PATCH = "--- a/sub/same\n+++ b/sub/same\n@@ -1 +1 @@\n-same\n+patched\n"


@pytest.fixture
def code(tmp_path):
    return Project(tmp_path / "code", {"sub/same": "same\n", "twin": "same\n", "edited": "one\n"})


@pytest.fixture(params=[{"dir": "code"}, {"git": "code", "ref": "main"}], ids=["dir", "git"])
def keys(request):
    return request.param


def test_only_the_edited_file_is_written(take, code, keys, store, monkeypatch):
    first = take(**keys).path
    code.commit({"edited": "two\n"})
    put_tree, written = store.put_tree, []

    def spy(draft):
        files = (path for path in draft.rglob("*") if path.is_file())
        written.extend(path.name for path in files if path.stat().st_nlink == 1)
        return put_tree(draft)

    monkeypatch.setattr(store, "put_tree", spy)
    second = take(**keys).path
    assert written == ["edited"]
    assert (second / "edited").read_text() == "two\n"
    assert (second / "sub/same").samefile(first / "sub/same")
    assert not (second / "sub/same").samefile(second / "twin")
    assert tree.entries_digest(tree.entries(second)) == second.name


def test_a_patch_leaves_the_stored_file_alone(take, code, keys, store, tmp_path):
    first = take(**keys)
    (tmp_path / "it.patch").write_text(PATCH)
    patched = take(**keys, patches=["it.patch"])
    assert (patched.path / "sub/same").read_text() == "patched\n"
    assert store.verified_tree(first.digest)


def test_a_damaged_file_is_read_from_its_origin_again(take, code, keys):
    (take(**keys).path / "twin").write_text("harm\n")
    code.commit({"edited": "two\n"})
    assert (take(**keys).path / "twin").read_text() == "same\n"


def test_a_commit_needs_no_blob_that_the_store_has(take, code):
    take(git="code", ref="main")
    code.commit({"edited": "two\n"})
    blob = code.git("rev-parse", "main:twin").strip()
    (code.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert (take(git="code", ref="main").path / "twin").read_text() == "same\n"
