import os

import pytest

from linkmatrix.errors import InputError
from linkmatrix.store import tree
from linkmatrix.store.store import Store


def make(folder):
    (folder / "sub").mkdir(parents=True)
    (folder / "sub/file").write_text("text")
    (folder / "link").symlink_to("sub/file")
    return folder


def relink(folder):
    (folder / "link").unlink()
    (folder / "link").symlink_to("./sub/file")


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        (lambda f: (f / "sub/file").write_text("texT"), True),
        (lambda f: (f / "sub/file").chmod(0o755), True),
        (lambda f: (f / "sub/file").rename(f / "sub/other"), True),
        (lambda f: (f / "empty").mkdir(), True),
        (relink, True),
        (lambda f: os.utime(f / "sub/file", (1, 1)), False),
        (lambda f: (f / "sub/file").chmod(0o600), False),
    ],
)
def test_what_a_digest_covers(tmp_path, change, counts):
    before = tree.entries_digest(tree.entries(make(tmp_path)))
    change(tmp_path)
    assert (tree.entries_digest(tree.entries(tmp_path)) != before) == counts


def test_a_tree_enters_with_its_links_unfollowed_and_no_setuid_or_pipe(tmp_path):
    store, outside = Store(tmp_path / "store"), make(tmp_path / "outside")
    (outside / "sub/file").chmod(0o600)
    with store.scratch() as scratch:
        out = make(scratch / "out")
        (out / "escape").symlink_to(outside)
        (out / "sub/file").chmod(0o4755)
        os.mkfifo(out / "pipe")
        kept = store.tree(store.put_tree(out))
    assert sorted(p.name for p in kept.iterdir()) == ["escape", "link", "sub"]
    assert (kept / "sub/file").stat().st_mode & 0o7777 == 0o755
    assert (outside / "sub/file").stat().st_mode & 0o7777 == 0o600


def test_a_users_folder_is_never_taken_for_a_store(tmp_path):
    (tmp_path / "thesis").mkdir()
    with pytest.raises(InputError, match="not a store"):
        Store(tmp_path)


def test_a_damaged_record_is_a_miss(tmp_path):
    store = Store(tmp_path)
    store.put_record("key", {"a": 1})
    assert store.get_record("key") == {"a": 1}
    (tmp_path / "records/key.json").write_text('{"a"')
    assert store.get_record("key") is None
