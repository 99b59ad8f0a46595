"""What a run publishes tells no value of `env`, and no credential that a job printed."""

import json
from contextlib import nullcontext

import pytest

from linkmatrix.engines.log import Log
from linkmatrix.lock import names
from linkmatrix.plan.model import Job
from linkmatrix.site.credentials import Mask, credentials_in
from linkmatrix.spec.model import Image
from linkmatrix.store import key_of

MATRIX = """
axes: {opt: [O2]}
builds:
  it:
    image: base
    uses: [opt]
    env: {https_proxy: 'http://me:made-up@proxy.invalid', API_TOKEN: made-up-too, PIN: quiet}
    run: echo "$https_proxy $API_TOKEN $OUT"
"""


def published(project):
    files = [path for path in (project.folder / "reports/latest/").rglob("*") if path.is_file()]
    return b"".join(file.read_bytes() for file in files).decode(errors="replace")


def test_no_value_of_env_and_no_key_is_published(on_each_engine):
    project = on_each_engine
    project.matrix(MATRIX.replace("quiet", "x4711x"))
    for _ in ("built", "cached"):
        ran = project.run()
        assert "http://***@proxy.invalid *** /" in project.log(ran.job("it"))
        keys = [record.stem for record in project.store.glob("records/*")]
        text = published(project) + ran.said
        assert [secret for secret in ("made-up", "x4711x", *keys) if secret in text] == []
    file = project.folder / "reports/latest" / ran.job("it")["provenance"]
    parameters = json.loads(file.read_text())["predicate"]["buildDefinition"]["externalParameters"]
    assert parameters["env"] == {"OPT": "O2", "https_proxy": None, "API_TOKEN": None, "PIN": None}


def test_a_log_that_was_kept_with_its_credentials_is_replayed_without(project, monkeypatch):
    project.matrix(MATRIX)
    with monkeypatch.context() as older:
        older.setattr(Log, "hiding", lambda *_: nullcontext(), raising=False)
        assert "made-up" in project.log(project.run().job("it"))
    assert project.run().built == []
    assert "made-up" not in published(project)


def test_a_failed_test_does_not_show_the_password_that_it_printed(project):
    project.matrix("""
        tests: {it: {env: {DB_PASSWORD: made-up}, run: 'echo "error: $DB_PASSWORD"; false'}}
        """)
    ran = project.run()
    assert "error: ***" in ran.said
    assert "made-up" not in published(project) + ran.said


@pytest.mark.parametrize(
    ("name", "value", "text", "shown"),
    [
        ("https_proxy", "http://me:p%40ssword@h", "p@ssword p%40ssword me", "*** *** me"),
        ("http_proxy", "me:pw@h:3128", "me:pw@h pw", "***@h pw"),
        ("INDEX", "https://h/?access_token=abcdef&page=abcdeg", "abcdef abcdeg", "*** abcdeg"),
        ("URL", "ssh://builder@h", "builder", "builder"),
        ("PGPASSWORD", "abcabc", "abcabcabc abcab", "***abc abcab"),
        ("SORT_KEY", "latency", "latency", "latency"),
        ("USE_TOKEN", "1", "1", "1"),
    ],
)
def test_credentials_are_hidden_wherever_the_stream_is_cut(name, value, text, shown):
    for cut in range(len(text)):
        mask = Mask(credentials_in({name: value}))
        pieces = mask.feed(text[:cut].encode()) + mask.feed(text[cut:].encode()) + mask.rest()
        assert pieces.decode() == shown


def test_a_password_in_a_tests_results_is_not_published(project):
    project.matrix("""
        tests:
          it:
            env: {DB_PASSWORD: made-up&more}
            junit: a.xml
            run: |
              echo "$DB_PASSWORD" > $RESULTS/notes
              echo '<testsuite><testcase name="a"><failure message="made-up&amp;more"/></testcase>
              </testsuite>' > $RESULTS/a.xml
        """)
    ran = project.run()
    assert ran.job("it")["cases"][0]["message"] == "***"
    assert "made-up" not in published(project) + ran.said


@pytest.mark.parametrize("env", ["TOKEN=made-up", "{TOKEN=made-up}", "[TOKEN=made-up]"])
def test_a_mistyped_env_is_refused_without_its_value(project, env):
    project.matrix(f"tests: {{it: {{env: {env}, run: 'true'}}}}")
    ran = project.run()
    assert (ran.status, "env" in ran.said, "made-up" in ran.said) == (2, True, False)


def test_a_lock_holds_no_hash_of_a_password_and_knows_one_that_did():
    def image(password):
        args = {"https_proxy": f"http://me:{password}@proxy.invalid"}
        return Job("image:it", "image", "it", {}, {}, Image(build="it", args=args), None, (), ())

    assert names.definition(image("made-up")) == names.definition(image("another"))
    hashed_whole = key_of([None, None, None, image("made-up").spec.args])[:16]
    assert hashed_whole in names.definitions(image("made-up"))
