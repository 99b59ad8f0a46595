"""Times, sizes, paths and lists as people type them."""

import pytest

from linkmatrix.cli import main
from linkmatrix.errors import InputError
from linkmatrix.plan.planner import make_plan
from linkmatrix.spec.matrix import load


@pytest.fixture
def spec_of(project):
    def spec(keys, section="tests"):
        matrix = project.matrix(f"{section}: {{it: {{{keys}}}}}")
        return make_plan(load(matrix)).jobs[-1].spec

    return spec


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("timeout", "30 min", 1800),
        ("timeout", "2 Hours", 7200),
        ("timeout", "1 hour, 30 minutes", 5400),
        ("timeout", "1h 30m", 5400),
        ("timeout", "500ms", 0.5),
        ("timeout", "90", 90),
        ("memory", " 1.5 GiB", 3 << 29),
        ("memory", "4294967296", 4 << 30),
        ("junit", "a.xml, b c.xml d/*.xml ", ("a.xml", "b c.xml", "d/*.xml")),
    ],
)
def test_a_value_gets_its_one_meaning(spec_of, key, text, value):
    assert getattr(spec_of(f"run: x, {key}: '{text}'"), key) == value


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("run: x, timeout: 1h 30", "1h30m or 1h30s"),
        ("run: x, timeout: '1:30'", "1h30m or 1m30s"),
        ("run: x, timeout: 1 30", "not a time"),
        ("run: x, timeout: '1,5h'", "not a time"),
        ("run: x, memory: 4000000", "has no unit"),
        ("run: ' '", "no command"),
        ("run: '# to do'", "no command"),
        ("run: x, source: {dir: ~}", "null, or the home folder"),
        ("run: x, uses: 'only, only'", r"as a list: \[only, only\]"),
    ],
)
def test_a_value_with_two_meanings_or_none_is_refused(spec_of, keys, says):
    with pytest.raises(InputError, match=says):
        spec_of(keys)


def test_a_blank_match_would_excuse_anything(project):
    text = "tests: {t: {run: x}}\nknown_failures: {job: t, match: ' ', reason: old}"
    with pytest.raises(InputError, match="match: cannot be blank"):
        load(project.matrix(text))


def test_an_axis_that_lacks_its_brackets_is_refused(project):
    with pytest.raises(InputError, match=r"write \[12.9, 13.2\] for several"):
        load(project.matrix("axes:\n  cuda: 12.9, 13.2"))


def test_abi_ignore_may_be_one_text(spec_of):
    assert spec_of("run: x, abi_ignore: 'a_*, b_* c'", "builds").abi_ignore == ("a_*", "b_*", "c")


def test_a_source_and_the_store_may_begin_at_home(project, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LINKMATRIX_STORE", "~/own-store")
    project.write("../src/word", "old\n")
    project.write("../new.patch", "--- a/word\n+++ b/word\n@@ -1 +1 @@\n-old\n+new\n")
    project.matrix("tests: {t: {source: {dir: ~/src, patches: ~/new.patch}, run: grep new word}}")
    assert main(["run", "--engine", "host"]) == 0
    assert ((tmp_path / "own-store").is_dir(), (project.folder / "~").exists()) == (True, False)


@pytest.mark.parametrize(
    ("option", "says"), [("--max-size=20", "write 20g, 20m"), ("--older-than=6m", "or months")]
)
def test_gc_removes_nothing_on_a_guess(project, capfd, option, says):
    assert main(["gc", "--store", str(project.store), option]) == 2
    assert says in capfd.readouterr().err
