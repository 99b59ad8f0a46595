"""The pytest plugin under which a policy's `pytest: FILE` runs."""

import json
from collections.abc import Generator
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

OPTION = "--linkmatrix-facts"


@cache
def _given(path: str) -> tuple[dict[str, str], dict[str, SimpleNamespace]]:
    document: Any = json.loads(Path(path).read_bytes())
    for facts in document["files"]:
        facts["libraries"] = [SimpleNamespace(**library) for library in facts["libraries"]]
    return document["values"], {it["file"]: SimpleNamespace(**it) for it in document["files"]}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(OPTION, help="the JSON file of the values and facts to check")


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    """`pytest.exit` may ask for status 0, with tests left that never ran."""
    try:
        return (yield)
    except pytest.exit.Exception as stop:
        raise session.Interrupted(stop.msg) from None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A test that takes `binary` runs once for each checked binary."""
    if "binary" in metafunc.fixturenames:
        _, files = _given(metafunc.config.getoption(OPTION))
        metafunc.parametrize("binary", list(files.values()), ids=list(files))


@pytest.fixture(scope="session")
def values(pytestconfig: pytest.Config) -> dict[str, str]:
    return _given(pytestconfig.getoption(OPTION))[0]


@pytest.fixture(scope="session")
def binaries(pytestconfig: pytest.Config) -> dict[str, SimpleNamespace]:
    return _given(pytestconfig.getoption(OPTION))[1]
