"""Equal files are stored once, and neither a job nor a damaged file can tell."""

import errno
import os
import shutil

import pytest

from linkmatrix.errors import InfrastructureError
from linkmatrix.store import tree
from linkmatrix.store.gc import collect
from linkmatrix.store.store import Store

BIG = "x" * 100_000


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def hashed(monkeypatch):
    """The names of the files that are read for their hash."""
    names, file_digest = [], tree.file_digest
    monkeypatch.setattr(tree, "file_digest", lambda p: names.append(p.name) or file_digest(p))
    return names


def put(store, **files):
    with store.scratch() as scratch:
        (scratch / "draft").mkdir()
        for name, text in files.items():
            (scratch / "draft" / name).write_text(text)
        return store.tree(store.put_tree(scratch / "draft"))


def copy_of(store, stored, scratch):
    (scratch / "src").mkdir()
    store.copy_out(stored, scratch / "src")
    return scratch / "src"


def overwrite(file, text):
    """Keeps the mtime, and waits until the ctime tells."""
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_text(text)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def bytes_on_disk(store):
    files = [path for path in store.root.glob("*/**/*") if path.is_file()]
    return sum({path.stat().st_ino: path.stat().st_size for path in files}.values())


def test_trees_share_a_file_but_equal_files_of_one_tree_stay_apart(store):
    first, second = put(store, a=BIG, b=BIG), put(store, c=BIG, d=BIG, e="new")
    assert (first / "a").samefile(second / "c")
    assert (first / "b").samefile(second / "d")
    assert not (first / "a").samefile(first / "b")


def test_a_program_shares_nothing_with_a_file_of_the_same_bytes(store):
    plain = put(store, a=BIG)
    with store.scratch() as scratch:
        copy = copy_of(store, plain, scratch)
        (copy / "a").chmod(0o700)
        program = store.tree(store.put_tree(copy))
    assert [(each / "a").stat().st_mode & 0o777 for each in (plain, program)] == [0o644, 0o755]


def test_links_that_come_and_go_cause_no_hashing(store, hashed):
    first = put(store, a=BIG)
    os.utime(put(Store(store.root), a=BIG, b="new"), (0, 0))
    hashed.clear()
    assert store.verified_tree(first.name)
    assert collect(Store(store.root), unused_seconds=1000).removed == 1
    assert store.verified_tree(first.name)
    assert hashed == []


def test_only_what_a_job_changed_is_hashed_and_nothing_of_its_copy_is_remembered(store, hashed):
    stored = put(store, same="one", edited="two")
    records = set(store.root.glob("records/*"))
    hashed.clear()
    with store.scratch() as scratch:
        copy = copy_of(store, stored, scratch)
        assert {path.stat().st_mtime for path in (copy, *copy.iterdir())} == {1_700_000_000}
        assert (copy / "same").stat().st_nlink == 1
        (copy / "edited").write_text("owt")
        os.utime(copy / "edited", (tree.SOURCE_DATE_EPOCH,) * 2)
        listing = store.listing(copy)
        kept = store.tree(store.put_tree(copy))
    assert set(hashed) == {"edited"}
    assert listing == list(tree.entries(kept))
    assert [(each / "edited").read_text() for each in (stored, kept)] == ["two", "owt"]
    assert set(store.root.glob("records/*")) == records


def test_damage_to_a_shared_file_is_noticed_in_each_tree_and_enters_no_new_one(store):
    first, second = put(store, a="right"), put(store, a="right", b="")
    overwrite(first / "a", "wrong")
    assert (put(store, c="right") / "c").read_text() == "right"
    with store.scratch() as scratch, pytest.raises(InfrastructureError, match="damaged"):
        copy_of(store, second, scratch)
    assert [store.verified_tree(each.name) for each in (first, second)] == [None, None]
    assert (put(store, a="right") / "a").read_text() == "right"


def test_a_file_that_a_job_linked_from_its_cache_is_stored_as_a_copy(store):
    cached = store.area("caches", "cc") / "object"
    cached.write_text("built")
    with store.scratch() as scratch:
        (scratch / "out").mkdir()
        os.link(cached, scratch / "out/object")
        digest = store.put_tree(scratch / "out")
    cached.write_text("later")
    assert (store.verified_tree(digest) / "object").read_text() == "built"


@pytest.mark.parametrize("number", [errno.EPERM, errno.EMLINK])
def test_where_a_link_is_refused_the_tree_has_a_copy(store, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    first = put(store, a=BIG)
    monkeypatch.setattr(os, "link", refuse)
    second = put(store, b=BIG)
    assert [store.verified_tree(each.name) for each in (first, second)] == [first, second]


def test_a_tree_from_before_the_pool_still_serves(store):
    stored = put(store, a=BIG)
    for part in ("areas", "records"):
        shutil.rmtree(store.root / part)
    store = Store(store.root)
    with store.scratch() as scratch:
        assert store.put_tree(copy_of(store, stored, scratch)) == stored.name
    assert collect(store, max_bytes=0).freed_bytes >= len(BIG)


def test_gc_counts_a_shared_file_once_and_frees_it_with_its_last_tree(store):
    os.utime(put(store, shared=BIG, own=BIG + "1"), (0, 0))
    put(store, shared=BIG)
    store.discard(put(store, stray=BIG + "2"))
    for limit, files_left in ((len(BIG) + 1000, 1), (0, 0)):
        before = bytes_on_disk(store)
        foretold = collect(store, max_bytes=limit, dry_run=True)
        assert (bytes_on_disk(store), collect(store, max_bytes=limit)) == (before, foretold)
        after = bytes_on_disk(store)
        assert after // len(BIG) == files_left
        # The index shrinks too, by a row for each file.
        assert (foretold.freed_bytes, foretold.kept_bytes) == pytest.approx(
            (before - after, after), abs=200
        )
