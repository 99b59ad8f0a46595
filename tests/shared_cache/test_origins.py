"""What a job makes from the records of others, as an incremental build does."""

from threading import Event
from types import SimpleNamespace

import pytest

from linkmatrix.execute import records
from linkmatrix.execute.options import RunOptions
from linkmatrix.shared_cache.address import Address
from linkmatrix.shared_cache.entries import SharedCache
from linkmatrix.store.store import Store


@pytest.fixture
def job(tmp_path):
    def on(store, *, untrusted=False):
        return SimpleNamespace(
            store=Store(tmp_path / store),
            options=RunOptions(untrusted=untrusted),
            shared=SharedCache(Address("file", str(tmp_path / "cache"))),
            engine=SimpleNamespace(has_images=True),
            origins=set(),
            fresh_keys=set(),
            stop=Event(),
        )

    return on


def test_what_a_trusted_job_makes_from_an_untrusted_record_is_untrusted(job):
    records.put(job("a", untrusted=True), "head", {"n": 1})
    base = job("a")
    assert records.get(base, "head")
    records.put(base, "base", {"n": 2})
    assert records.get(job("a"), "base")
    assert records.get(job("b"), "base") is None
    assert records.get(job("b", untrusted=True), "base") == {"n": 2}


def test_a_record_that_was_only_looked_at_or_given_up_does_not_count(job):
    records.put(job("a", untrusted=True), "head", {"n": 1})
    base = job("a")
    assert records.get(base, "head")
    records.start_clean(base)
    assert records.peek(base, "head")
    records.put(base, "base", {"n": 2})
    assert records.get(job("b"), "base") == {"n": 2}


def test_what_is_made_from_a_fetched_untrusted_record_is_hidden_in_the_store_too(job):
    records.put(job("a", untrusted=True), "head", {"n": 1})
    other = job("b", untrusted=True)
    assert records.get(other, "head")
    records.put(other, "next", {"n": 2})
    assert [records.get(job("b"), key) for key in ("head", "next")] == [None, None]


def test_a_list_has_a_version_in_each_place(job):
    for store, untrusted, number in (("a", False, 1), ("b", False, 2), ("c", True, 3)):
        records.put(job(store, untrusted=untrusted), "list", {"n": number})
    assert records.get_all(job("a"), "list") == [{"n": 1}, {"n": 2}]
    assert records.get_all(job("a", untrusted=True), "list") == [{"n": 1}, {"n": 2}, {"n": 3}]


def test_a_record_cannot_name_another_folder_as_its_tree(job, tmp_path):
    (tmp_path / "mine").mkdir()
    assert records.tree(job("a"), "../../mine") is None
    assert (tmp_path / "mine").exists()
