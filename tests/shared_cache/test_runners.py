"""Runners with no container that share a folder."""

import json
import os
import socket
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from docs_examples import blocks
from git_projects import Project

from linkmatrix.cli import main
from linkmatrix.shared_cache import connection

MATRIX = """
    builds:
      lib: {env: {FLAVOUR: vanilla-bean}, run: 'echo made-it; echo lib > $OUT/file'}
      app: {needs: lib, keep_tree: true, run: 'cat $OUT_LIB/file > $OUT/file; echo o > object'}
    tests:
      it: {needs: app, run: 'grep lib $OUT_APP/file; grep o $TREE_APP/object'}
"""
ONE = "builds: {lib: {run: 'echo lib > $OUT/file'}}"


def test_an_empty_store_builds_nothing_and_no_entry_tells_an_env(runners, project):
    project.matrix(MATRIX)
    first = runners.new()
    assert first.built == ["app", "lib"]
    ran = runners.new()
    assert (ran.status, ran.built, runners.notes(ran)) == (0, [], [])
    assert "made-it" in project.log(ran.job("lib"))
    held = b"".join(zlib.decompress(entry.read_bytes()[32:]) for entry in runners.entries())
    assert b"FLAVOUR" in held
    assert b"vanilla-bean" not in held
    assert project.run().built == []


def test_the_guides_example_builds_once(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    subprocess.run(["bash", "-ec", *blocks("guides/shared-cache.md", "sh")], check=True)
    report = json.loads(Path("reports/latest/report.json").read_text())
    assert [job["cached"] for job in report["jobs"]] == [True]


def test_the_variable_names_a_cache_that_may_lie_in_the_source(runners, project, monkeypatch):
    project.matrix("builds: {lib: {source: {dir: .}, run: 'echo lib > $OUT/file'}}")
    monkeypatch.setenv("LINKMATRIX_CACHE", f"file://{project.folder}/cache")
    project.run()
    project.store = project.store.with_name("second")
    assert project.run().built == []


def test_an_output_that_may_name_its_store_stays_there(runners, project):
    project.matrix("""
        builds:
          plain: {run: 'echo $SRC > $OUT/file'}
          own: {run: 'echo $OUT > $OUT/file'}
          zipped: {run: 'echo $OUT | gzip > $OUT/file'}
          linked: {needs: plain, run: 'ln -sr $OUT_PLAIN/file $OUT/file'}
          configured: {keep_tree: true, run: 'echo $SRC > Makefile'}
    """)
    assert len(runners.notes(runners.new())) == 4
    assert runners.new().built == ["configured", "linked", "own", "zipped"]


def test_credentials_keep_a_build_and_its_dependents_out(runners, project):
    project.matrix(MATRIX.replace("FLAVOUR", "API_TOKEN"))
    (note,) = runners.notes(runners.new())
    assert "lib is given credentials" in note
    assert runners.entries() == []


def test_what_an_untrusted_run_made_answers_only_untrusted_runs(runners, project):
    project.matrix(ONE)
    runners.new("--untrusted")
    assert runners.again().built == []  # its own store answers, as it does with no cache
    assert runners.entries("trusted/*") == []
    assert runners.new("--untrusted").built == []
    assert runners.again().built == ["lib"]


def test_a_backport_shares_its_base_as_trusted_and_its_head_as_untrusted(runners, project):
    repository = Project(project.folder / "repo", {"file": "base\n"})
    repository.git("switch", "-c", "pr")
    repository.commit({"file": "head\n"})
    project.matrix("builds: {lib: {source: {dir: repo}, run: 'cp file $OUT'}}")
    ends = ["--repo=repo", "--base=main", "--head=pr"]
    main(["backport", *project.words("--cache", runners.url)[1:], *ends])
    assert runners.new("--untrusted").built == []
    assert runners.new().built == ["lib"]
    repository.git("switch", "main")
    assert runners.new().built == []


def test_a_trusted_build_answers_an_untrusted_run(runners, project):
    project.matrix(ONE)
    runners.new()
    assert runners.new("--untrusted").built == []
    assert runners.entries("untrusted/*") == []


def test_an_entry_that_was_moved_among_the_trusted_is_refused(runners, project):
    project.matrix(ONE)
    runners.new("--untrusted")
    (runners.folder / "v1/untrusted").rename(runners.folder / "v1/trusted")
    assert runners.new().built == ["lib"]


def test_what_was_built_with_no_cache_is_uploaded_later(runners, project):
    project.matrix(ONE)
    project.run()
    assert runners.again().built == []
    assert runners.new().built == []


def test_no_cache_and_refresh_build_again(runners, project):
    project.matrix("builds: {lib: {run: 'true'}, net: {network: true, run: 'true'}}")
    runners.new()
    assert runners.new("--refresh").built == ["net"]
    assert runners.new("--no-cache").built == ["lib", "net"]


def test_an_older_pass_does_not_answer_for_a_failure(runners, project, tmp_path):
    # The path is computed, so that it is in no key.
    project.matrix("builds: {lib: {run: 'test ! -e $OUT/../../../../../broken'}}")
    assert runners.new().status == 0
    (record,) = runners.entries("trusted/records")
    passed = record.read_bytes()
    (tmp_path / "broken").touch()
    assert runners.new("--no-cache").status == 1
    assert not record.exists()
    record.write_bytes(passed)  # as in a cache that this runner cannot change
    assert runners.again().status == 1


@pytest.mark.parametrize("kind", ["*", "packs"])
def test_damage_is_a_miss_and_is_mended(runners, project, kind):
    project.matrix(ONE)
    runners.new()
    for entry in runners.entries(f"*/{kind}"):
        entry.write_bytes(entry.read_bytes()[:-3])
    ran = runners.new()
    (note,) = runners.notes(ran)
    assert (ran.status, ran.built, "damaged" in note) == (0, ["lib"], True)
    mended = runners.new()
    assert (mended.built, runners.notes(mended)) == ([], [])


def test_a_cache_that_cannot_be_written_is_still_read(runners, project, monkeypatch):
    project.matrix(ONE)
    runners.new()

    def refuse(*_, **__):  # no mode stops root
        raise PermissionError

    monkeypatch.setattr("fsspec.implementations.local.LocalFileSystem.pipe_file", refuse)
    project.matrix(ONE.replace("{lib:", "{a: {run: 'true'}, b: {run: 'true'}, lib:"))
    ran = runners.new()
    (note,) = runners.notes(ran)
    assert (ran.status, ran.built, "only read" in note) == (0, ["a", "b"], True)


def test_a_folder_that_hangs_is_given_up_once(runners, project, monkeypatch):
    project.matrix(MATRIX)
    runners.new()
    monkeypatch.setattr(connection, "LOOKUP_SECONDS", 0.2)
    pipes = runners.entries("*/records")
    for pipe in pipes:
        pipe.unlink()
        os.mkfifo(pipe)
    ran = runners.new()
    (note,) = runners.notes(ran)
    assert (ran.status, ran.built, "no answer" in note) == (0, ["app", "lib"], True)
    waited_for = 0
    for pipe in pipes:
        try:
            os.close(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
        except OSError:  # it has no reader
            continue
        waited_for += 1
    assert waited_for == 1


def test_a_server_that_refuses_costs_one_note_and_no_secret(runners, project, s3_login):
    project.matrix("builds: {lib: {run: env}}")
    runners.url = "s3://bucket/folder"
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        s3_login(reserved.getsockname()[1])
        ran = runners.new()
    (note,) = runners.notes(ran)
    assert (ran.status, "cannot be read" in note) == (0, True)
    for file in (*project.folder.rglob("*"), *project.store.rglob("*")):
        assert not file.is_file() or b"made-up-secret" not in file.read_bytes()


@pytest.mark.parametrize(
    "url", ["s3://me:made-up@bucket/a", "s3://a/b?key=made-up", "s3://", "file://made-up", "gs://a"]
)
def test_a_bad_address_is_refused_and_not_repeated(project, url):
    project.matrix(ONE)
    ran = project.run("--cache", url)
    assert (ran.status, "--cache must be" in ran.said) == (2, True)
    assert "made-up" not in ran.said + str(ran.report)


def test_a_run_with_no_cache_option_does_not_import_fsspec():
    script = "import sys, linkmatrix.cli.run; sys.exit('fsspec' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
