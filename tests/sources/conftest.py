import pytest

from linkmatrix.sources.snapshot import snapshot
from linkmatrix.spec.model import Source
from linkmatrix.store.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def take(tmp_path, store):
    return lambda **keys: snapshot(Source(**keys), tmp_path, store)
