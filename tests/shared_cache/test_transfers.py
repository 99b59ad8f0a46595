"""Trees between stores, with no job."""

import json
import os
from threading import Event

import pytest

from linkmatrix.shared_cache import packs, trees
from linkmatrix.shared_cache.address import Address
from linkmatrix.shared_cache.entries import Damaged, Entries, SharedCache
from linkmatrix.store.store import Store
from linkmatrix.store.tree import Entry, entries_digest

EMPTY = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"


@pytest.fixture
def entries(tmp_path):
    return Entries(SharedCache(Address("file", str(tmp_path / "cache"))), True, Event())


@pytest.fixture
def sender(tmp_path):
    return Store(tmp_path / "sender")


@pytest.fixture
def receiver(tmp_path):
    return Store(tmp_path / "receiver")


def send(entries, store, folder):
    trees.upload(entries, store, folder)
    return store.digest(folder)


def test_a_tree_arrives_as_it_left(entries, sender, receiver, tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "PART_BYTES", 1000)
    folder = tmp_path / "tree"
    (folder / "a/empty").mkdir(parents=True)
    (folder / "a/none").touch()
    (folder / "a.b").write_bytes(os.urandom(2500))
    (folder / os.fsdecode(b"odd \xff\n")).write_bytes(os.urandom(500))
    (folder / "a/program").touch(mode=0o755)
    (folder / "link").symlink_to("../elsewhere")
    digest = send(entries, sender, folder)
    trees.fetch(entries, receiver, digest)
    assert receiver.listing(receiver.tree(digest)) == sender.listing(folder)


def test_only_the_pack_of_an_edited_file_travels(entries, sender, receiver, tmp_path):
    folder = tmp_path / "tree"
    folder.mkdir()
    for number in range(1500):
        (folder / f"{number}.c").write_text(str(number))
    trees.fetch(entries, receiver, send(entries, sender, folder))
    before = {pack: pack.stat().st_ino for pack in tmp_path.glob("cache/*/*/packs/*")}
    assert 2 < len(before) < 20

    (folder / "700.c").write_text("edited")
    digest = send(entries, sender, folder)
    after = {pack: pack.stat().st_ino for pack in tmp_path.glob("cache/*/*/packs/*")}
    assert len(after.items() - before.items()) == 1
    for pack in before:
        pack.unlink()
    trees.fetch(entries, receiver, digest)
    assert receiver.verified_tree(digest)


@pytest.mark.parametrize(
    "listed",
    [
        [("../../../out", "file", EMPTY)],
        [("{tmp}/out", "file", EMPTY)],
        [("..", "folder", ""), ("../../../out", "file", EMPTY)],
        [("a", "link", "{tmp}"), ("a/out", "file", EMPTY)],
        [("a", "link", "{tmp}"), ("a/out", "link", "x")],
        [("a", "link", "{tmp}"), ("a", "folder", ""), ("a/out", "file", EMPTY)],
        [("a\0b", "file", EMPTY)],
        [("a", "device", "")],
    ],
)
def test_a_listing_cannot_lead_out_of_its_folder(entries, receiver, tmp_path, listed):
    rows = [Entry(*(field.format(tmp=tmp_path) for field in row)) for row in listed]
    digest = entries_digest(rows)
    entries.write(f"listings/{digest}", json.dumps([[*row, 0] for row in rows]).encode())
    with pytest.raises(Damaged):
        trees.fetch(entries, receiver, digest)
    assert not list(tmp_path.rglob("out"))


@pytest.mark.parametrize(
    ("kind", "content"), [("packs", b"evil"), ("packs", b"go"), ("listings", b"[]")]
)
def test_other_content_under_a_good_checksum_is_refused(
    entries, sender, receiver, tmp_path, kind, content
):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/file").write_text("good")
    digest = send(entries, sender, tmp_path / "tree")
    (entry,) = tmp_path.glob(f"cache/*/*/{kind}/*")
    entries.write(f"{kind}/{entry.name}", content)
    with pytest.raises(Damaged):
        trees.fetch(entries, receiver, digest)
    assert not list(receiver.root.glob("trees/*"))
