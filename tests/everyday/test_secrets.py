"""A secret reaches its script, and nothing else."""

import os
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest
from git_projects import Project

from linkmatrix.cli import main
from linkmatrix.engines.docker.container import Containers
from linkmatrix.site import leaks
from linkmatrix.site.credentials import Mask

TOKEN = "made-up $to'ken"


@pytest.fixture(autouse=True)
def _token(monkeypatch):
    monkeypatch.setenv("LICENCE", TOKEN)


def holders(project):
    """Among the names and files of the reports, the store and any shared cache."""
    forms = leaks.spellings(TOKEN)
    return [
        path
        for path in project.folder.parent.rglob("*")
        if TOKEN in path.name or (path.is_file() and leaks.in_file(path, forms))
    ]


def test_it_arrives_and_is_in_no_log_result_store_or_cache(on_each_engine, monkeypatch):
    project = on_each_engine
    project.matrix("""
        builds:
          b:
            image: base
            secrets: LICENCE
            caches: c
            run: 'set -x; echo "$LICENCE" | tee saved $CACHE_C/f; echo ${#LICENCE} > $OUT/f'
        tests:
          plain: {needs: b, run: 'test -z "${LICENCE-}" -a $(cat $OUT_B/f) = 15'}
          t:
            needs: b
            secrets: LICENCE
            junit: r.xml
            run: |
              echo "$LICENCE" | tee saved "$RESULTS/$LICENCE" | gzip > $RESULTS/f.gz
              echo "me:$LICENCE" | base64
              echo "<testsuite><testcase name='c'><failure message=\\"$LICENCE\\"/></testcase>
                </testsuite>" > $RESULTS/r.xml
    """)
    cache = ("--cache", f"file://{project.folder.parent}/cache")
    ran = project.run(*cache)
    assert (ran.job("plain")["status"], ran.job("t")["cases"][0]["message"]) == ("passed", "***")
    assert "***" in project.log(ran.job("b"))
    assert (holders(project), TOKEN in ran.said) == ([], False)
    monkeypatch.setenv("LICENCE", "another made-up one")
    assert project.run("--job", "b").built == []


@pytest.mark.parametrize(
    "script",
    [
        'echo "key=$LICENCE" > $OUT/config',
        'echo "$LICENCE" > f; tar czf $OUT/f.tgz f; rm f',
        'echo "$LICENCE" > f; tar --zstd -cf $OUT/f.tar.zst f; rm f',
        'ln -s "$LICENCE" $OUT/link',
        'touch "$OUT/$LICENCE"',
        'echo "$LICENCE" > config.log',
    ],
)
def test_a_build_that_would_keep_it_fails_and_leaves_nothing(project, script):
    project.matrix(f"builds: {{b: {{secrets: LICENCE, keep_tree: true, run: '{script}'}}}}")
    ran = project.run("--export", "dist")
    assert [cause["kind"] for cause in ran.job("b")["causes"]] == ["secret-written"]
    assert holders(project) == []


def test_the_frame_of_a_key_file_alone_is_no_leak(project, monkeypatch):
    frame = "-----BEGIN PRIVATE KEY-----"
    monkeypatch.setenv("LICENCE", f"{frame}\n{'madeup' * 10}\n")
    for lines, status in ("1p", 0), ("2p", 1):
        script = f'echo "$LICENCE" | sed -n {lines} > $OUT/f'
        project.matrix(f"builds: {{b: {{secrets: LICENCE, run: '{script}'}}}}")
        assert project.run().status == status


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_base64_is_found_wherever_the_secret_starts(before):
    encoded = b64encode(f"{before}{TOKEN}!".encode())
    assert any(form in encoded for form in leaks.spellings(TOKEN))


def test_the_engine_is_never_told_it(in_docker, monkeypatch):
    value = f"{TOKEN}\n\\ {'x' * 100_000}\n"
    monkeypatch.setenv("LICENCE", value)
    seen, remove = [], Containers.remove

    def inspect_and_remove(self, container):
        seen.append(str(self.api.inspect_container(container)))
        remove(self, container)

    monkeypatch.setattr(Containers, "remove", inspect_and_remove)
    script = f"cat; test ${{#LICENCE}} = {len(value)}; ! grep -a [m]ade-up /proc/*/cmdline"
    in_docker.matrix(f"tests: {{t: {{image: base, secrets: LICENCE, run: '{script}'}}}}")
    assert in_docker.run().status == 0
    assert any("cmdline" in each for each in seen)
    assert not any("made-up" in each for each in seen)


@pytest.mark.parametrize(("value", "fault"), [("", "is not set"), ("1234", "fewer than 6")])
def test_one_that_is_absent_or_too_short_to_hide_is_an_error(project, monkeypatch, value, fault):
    monkeypatch.setenv("LICENCE", value)
    project.matrix("tests: {t: {secrets: LICENCE, run: 'true'}}")
    ran = project.run()
    assert (ran.status, fault in ran.job("t")["reason"]) == (3, True)


def test_a_backports_head_and_a_shell_never_get_it(project, tmp_path, capfd):
    repository = Project(tmp_path / "p", {"check": "true"})
    repository.git("switch", "-c", "pr")
    repository.commit({"check": f'echo "$LICENCE" > {tmp_path}/seen'})
    project.matrix("""
        builds:
          sdk: {secrets: LICENCE, run: 'echo ${#LICENCE} > $OUT/f'}
          b: {needs: sdk, source: {git: ../p, ref: main}, run: 'cp check $OUT'}
        tests:
          t: {needs: b, secrets: LICENCE, run: '. $OUT_B/check'}
    """)
    sides = ["--repo", "../p", "--base", "main", "--head", "pr"]
    main(["backport", *project.words(*sides)[1:]])
    head = Path("reports/latest/report.json").read_text()
    assert "its secrets are not given to untrusted code" in head
    assert "skipped on head" in capfd.readouterr().out
    assert not (tmp_path / "seen").exists()
    words = [sys.executable, "-m", "linkmatrix", "shell", "t", *project.words()[1:]]
    shell = subprocess.run(words, input="echo ${LICENCE-none}", capture_output=True, text=True)
    assert shell.stdout == "none\n"


@pytest.mark.parametrize(
    "keys",
    [
        "secrets: ONLY",
        "secrets: A, env: {A: b}",
        "secrets: PATH",
        "secrets: A=made-up",
        "commit: true, env: {SOURCE_COMMIT: x}",
        "data: {a-b: ., a.b: .}",
    ],
)
def test_a_variable_has_one_meaning(project, keys):
    project.matrix(f"tests: {{t: {{{keys}, run: 'true'}}}}")
    ran = project.run()
    assert (ran.status, "matrix.yaml:4" in ran.said, "made-up" in ran.said) == (2, True, False)


@pytest.mark.parametrize(
    "script",
    ["echo $S | base64", "export -p | grep ' S='", 'printf %q "$S"', "grep --color=always 4 <<<$S"],
)
def test_it_is_hidden_as_the_usual_tools_print_it(script):
    secret = 'pa$$"w0rd!' + "".join(map(str, range(40)))
    env = {"S": secret, "PATH": os.environ["PATH"]}
    printed = subprocess.check_output(["bash", "-c", script], env=env)
    hidden = Mask(leaks.spellings(secret)).hide(printed)
    assert b"***" in hidden and len(hidden) < 25
