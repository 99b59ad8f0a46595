"""The store keeps itself under a size."""

import time
from contextlib import contextmanager

import pytest

from linkmatrix.cli.store_limit import VARIABLE, size_limited
from linkmatrix.errors import InputError
from linkmatrix.store import limit
from linkmatrix.store.store import Store

SIZE = 100_000


@pytest.fixture
def command(tmp_path, monkeypatch):
    """The limit has room for three things of `SIZE`, and what is kept of more is two."""
    monkeypatch.setenv(VARIABLE, "350000b")

    @contextmanager
    def command():
        time.sleep(0.02)  # a tick of the file system's clock tells it from the last
        store = Store(tmp_path / "store")
        with store.in_use(), size_limited(store):
            yield store

    return command


def put(store, letter):
    with store.scratch() as scratch:
        (scratch / "draft").mkdir()
        (scratch / "draft" / letter).write_text(letter * SIZE)
        return store.put_tree(scratch / "draft")


def left(store):
    return "".join(sorted(path.name for path in store.root.glob("trees/*/*")))


def test_the_least_recently_used_go_when_it_is_exceeded(command):
    digests = {}
    for letter in "abc":
        with command() as store:
            digests[letter] = put(store, letter)
    with command() as store:
        assert store.find_tree(digests["a"])
    assert left(store) == "abc"
    with command() as store:
        put(store, "d")
    assert left(store) == "ad"
    assert len(list(store.root.glob("areas/files/*"))) == 2


def test_what_a_job_writes_into_a_cache_counts(command):
    with command() as store:
        put(store, "a")
    with command() as store:
        (store.area("caches", "cc") / "objects").write_bytes(bytes(3 * SIZE))
    assert left(store) == ""


def test_what_is_in_use_or_cannot_be_made_again_stays_with_a_warning(command, capfd):
    areas = ("images", "downloads", "git", "failed")
    with command() as store:
        store.put_record("a" * 64, {"id": "of a saved image"})
        for area in areas:
            (store.area(area, "b" * 64) / "file").write_bytes(bytes(SIZE))
    with command() as store:
        put(store, "a")
    assert (left(store), len(list(store.root.glob("areas/*/*/file")))) == ("a", len(areas))
    assert store.get_record("a" * 64)
    assert VARIABLE in capfd.readouterr().err


@pytest.mark.parametrize("letters", ["a", "abcd"])
def test_a_command_that_adds_nothing_does_not_measure_it(command, monkeypatch, letters):
    with command() as store:
        digests = [put(store, letter) for letter in letters]
    monkeypatch.delattr(limit, "collect")
    with command() as store:
        assert all(map(store.verified_tree, digests))


def test_a_lower_limit_binds_at_once(command, monkeypatch):
    monkeypatch.setenv(VARIABLE, "none")
    with command() as store:
        put(store, "a")
    for setting, kept in (("1m", "a"), ("1k", "")):
        monkeypatch.setenv(VARIABLE, setting)
        with command() as store:
            pass
        assert left(store) == kept


@pytest.mark.parametrize("setting", ["big", "20", "0", "-1g"])
def test_what_is_no_size_is_refused_before_any_work(command, monkeypatch, setting):
    monkeypatch.setenv(VARIABLE, setting)
    with pytest.raises(InputError, match=VARIABLE), command():
        pytest.fail("the command ran")
