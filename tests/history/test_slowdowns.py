"""Slowdowns in real runs over a real repository. A build holds the speed that its test reports."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest
from docs_examples import blocks

from linkmatrix.cli import main
from linkmatrix.execute import interleave
from linkmatrix.store import tree
from linkmatrix.workflows import run

MATRIX = """
    builds: {lib: {source: %(source)s, run: '%(build)s'}}
    tests:
      stream:
        needs: lib
        run: echo $(($(<$OUT_LIB/speed) / $(<%(load)s))) > $RESULTS/speed.json
        metrics:
          triad: {file: speed.json, format: json, value: ., unit: MB/s, better: higher%(more)s}
    """
IN_A_BUILT_IMAGE = """
    version: 1
    axes: {only: [one]}
    images: {base: {debian: trixie}, tools: {build: tools, from: base, entrypoint: %s}}
    tests:
      stream:
        image: tools
        memory: 256m
        secrets: [SPEED]
        run: echo ${SPEED##*-} > $RESULTS/speed
        metrics: {m: {file: speed, format: json, value: ., better: higher}}
    """


class Nightly:
    def __init__(self, project):
        self.project, self.run = project, project.run
        self.load = project.write("load", "1")
        self.keys = {
            "source": "{git: repo, ref: HEAD}",
            "build": "cp speed $OUT; touch $OUT/built",
            "more": "",
        }
        self.matrix()

    def matrix(self, **keys):
        self.keys |= keys
        self.project.matrix(MATRIX % {**self.keys, "load": self.load})

    def commit(self, speed, subject="Change"):
        folder = self.project.write("repo/speed", str(speed)).parent
        git = "git -c user.name=t -c user.email=t@example.org"
        script = f'git init -q; git add .; {git} commit --allow-empty -qm "$0"; git rev-parse HEAD'
        return subprocess.check_output(["bash", "-ec", script, subject], cwd=folder, text=True)[:40]

    def report(self, name):
        return (self.project.folder / "reports/latest" / name).read_text()

    def good_logs(self):
        logs = (self.project.folder / "reports/latest").glob("turns/*/*/good/logs/*")
        return sorted(log.name.partition("-")[0] for log in logs)

    def bisect(self, capfd, good, *options):
        capfd.readouterr()
        words = ["--repo", "repo", "--good", good, "--bad", "HEAD", "--json", *options]
        status = main(["bisect", *self.project.words(*words)[1:]])
        return status, json.loads(capfd.readouterr().out)


@pytest.fixture
def nightly(project, monkeypatch):
    """Five samples a side are enough for one point."""
    monkeypatch.setattr(interleave, "MORE_REPEATS", (1, 5))
    return Nightly(project)


def verdicts(ran):
    return ran.status, [each["verdict"] for each in ran.job("stream")["slowdowns"]]


def test_a_slowdown_heads_every_report_and_stands_until_it_is_accepted(nightly):
    good = nightly.commit(16000)
    first = nightly.run()
    names = {"good": good[:12], "run 1": first.report["id"]}
    names["slow"] = nightly.commit(160, "Check every bound")[:12]
    names["bad"] = nightly.commit(160, "Mend a comment")[:12]
    ran = nightly.run()
    names["run 2"] = ran.report["id"]
    assert (verdicts(ran), ran.cells) == ((1, ["confirmed"]), {"only=one": "failed"})
    (shown,) = blocks("guides/measuring.md", "text")
    assert re.sub("<(.*?)>", lambda name: names[name[1]], shown) in ran.said
    assert nightly.good_logs() == ["test"]
    assert nightly.report("summary.md").startswith("## Slowdowns\n")
    assert (
        re.search('<section class="card" id="(.*?)"', nightly.report("index.html"))[1]
        == "slowdowns"
    )
    assert ElementTree.fromstring(nightly.report("junit.xml"))[0].get("name") == "slowdowns"
    assert ran.report["slowdowns"][0]["commits"][0]["count"] == 2
    for name in ("summary.md", "index.html", "junit.xml", "report.json"):
        assert f"{names['slow']} Check every bound" in nightly.report(name)

    assert verdicts(nightly.run()) == (1, ["confirmed"])
    assert f"{names['slow']} Check every bound" in nightly.report("summary.md")
    nightly.matrix(more=", accept: 20200101-000000-000")
    assert nightly.run().status == 1
    nightly.matrix(more=f", accept: {names['run 2']}")
    assert verdicts(nightly.run()) == (0, [])
    nightly.matrix(more="")
    assert verdicts(nightly.run()) == (0, [])


def test_a_slower_machine_is_a_note(nightly):
    nightly.commit(16000)
    nightly.run()
    nightly.load.write_text("100")
    ran = nightly.run()
    assert (verdicts(ran), ran.report["slowdowns"], nightly.good_logs()) == (
        (0, ["machine"]),
        [],
        [],
    )
    assert "from 16,000 to 160 MB/s; the build is unchanged" in nightly.report("summary.md")
    nightly.commit(16001)
    ran = nightly.run()
    assert verdicts(ran) == (0, ["machine"])
    assert "gives 160 and this one 160; the good build has slowed too" in ran.said


@pytest.mark.parametrize(("slow_runs", "expected"), [(1, []), (1000, ["unconfirmed"])])
def test_a_changed_test_of_an_unchanged_build_is_measured_again(nightly, slow_runs, expected):
    nightly.commit(16000)
    nightly.run()
    count = nightly.project.write("count", "")
    load = f"$(echo >>{count}; echo $(($(wc -l <{count}) <= {slow_runs} ? 100 : 1)))"
    matrix = MATRIX % {**nightly.keys, "load": "load"}
    nightly.project.matrix(
        matrix.replace("run: echo", "run: |\n          echo").replace("$(<load)", load)
    )
    ran = nightly.run()
    assert (verdicts(ran), nightly.good_logs()) == ((0, expected), ["test"])
    assert ("the test's command, image or data is not" in ran.said) == bool(expected)


def test_a_change_that_was_taken_back_is_not_blamed_for_a_slow_night(nightly):
    nightly.commit(16000)
    nightly.run()
    nightly.commit(160)
    assert verdicts(nightly.run()) == (1, ["confirmed"])
    nightly.commit(16000)
    nightly.load = nightly.project.write("other-load", "100")
    nightly.matrix()
    ran = nightly.run()
    assert (verdicts(ran), "in turns, the build" in ran.said) == ((0, ["unconfirmed"]), False)


def test_a_run_that_is_interrupted_while_it_reads_images_keeps_its_build(nightly, monkeypatch):
    nightly.commit(16000)
    with monkeypatch.context() as patch:
        patch.setattr(run, "image_contents", lambda _: signal.raise_signal(signal.SIGTERM))
        assert nightly.run().status == 130
    nightly.commit(160)
    assert verdicts(nightly.run()) == (1, ["confirmed"])


def test_an_image_that_is_built_again_has_changed_only_if_its_files_have(in_docker, monkeypatch):
    def night(speed, step, entrypoint="true"):
        """The speed comes as a secret, which is no part of a recipe."""
        monkeypatch.setenv("SPEED", f"made-up-speed-{speed}")
        in_docker.write("matrix.yaml", IN_A_BUILT_IMAGE % entrypoint)
        lines = ["ARG BASE", "FROM $BASE", 'ENTRYPOINT ["env"]', "RUN date +%N >/var/log/dpkg.log"]
        in_docker.write("tools/Dockerfile", "\n".join(lines) + f"; {step}\n")
        return verdicts(in_docker.run())[1]

    monkeypatch.setattr(interleave, "MORE_REPEATS", (1,))
    assert night(100, "true") == []
    assert night(50, "true; true") == ["machine"]
    assert night(10, "true; true", entrypoint="false") == ["unconfirmed"]
    assert night(10, "echo >/usr/lib/more") == ["unconfirmed"]


@pytest.mark.parametrize("source", ["{git: repo, ref: HEAD}", "{dir: repo}"])
def test_a_good_build_that_the_store_lost_is_made_again(nightly, source):
    nightly.matrix(source=source)
    nightly.commit(16000)
    nightly.run()
    tree.remove(nightly.project.store)
    nightly.commit(160)
    assert (verdicts(nightly.run()), nightly.good_logs()) == ((1, ["confirmed"]), ["build", "test"])
    nightly.commit(16000)
    assert verdicts(nightly.run()) == (0, [])


@pytest.mark.parametrize("source", ["{dir: repo}", "{git: 'file://%s/repo', ref: HEAD}"])
def test_a_test_with_no_build_is_measured_with_its_earlier_files(nightly, source):
    nightly.project.matrix(f"""
        tests:
          stream:
            source: {source.replace("%s", str(nightly.project.folder))}
            run: cp speed $RESULTS
            metrics: {{m: {{file: speed, format: json, value: ., better: higher}}}}
        """)
    nightly.commit(1)
    nightly.project.write("repo/speed", "16000")
    if "git" in source:
        nightly.commit(16000)
    nightly.run()
    nightly.commit(160, "Check every bound")
    assert verdicts(nightly.run()) == (1, ["confirmed"])
    assert "Check every bound" in nightly.report("summary.md")


def test_each_run_keeps_the_good_build_from_gc_and_the_limit(nightly, monkeypatch):
    nightly.matrix(source="{dir: repo}")
    nightly.project.write("repo/speed", "16000")
    nightly.run()
    long_ago = time.time() - 90 * 86400
    for entry in nightly.project.store.glob("areas/outputs/*"):
        os.utime(entry, (long_ago, long_ago))
    monkeypatch.setenv("LINKMATRIX_STORE_MAX_SIZE", "1b")
    nightly.project.write("repo/speed", "14900")
    assert verdicts(nightly.run()) == (0, [])
    assert main(["gc", "--store", str(nightly.project.store), "--older-than", "30d"]) == 0
    nightly.project.write("repo/speed", "14000")
    assert (verdicts(nightly.run()), nightly.good_logs()) == ((1, ["confirmed"]), ["test"])


def test_a_good_build_that_cannot_be_had_is_said_so_in_every_report(nightly):
    nightly.matrix(source="{dir: repo}")
    good = nightly.commit(16000)
    nightly.run()
    tree.remove(nightly.project.store)
    shutil.rmtree("repo/.git")
    nightly.commit(160)
    ran = nightly.run()
    assert verdicts(ran) == (0, ["unconfirmed"])
    assert "Passed, with unconfirmed slowdowns" in ran.said
    why = f"cannot be had: the store lacks the files of lib, and commit {good[:12]} cannot be read"
    for name in ("summary.md", "index.html", "junit.xml", "report.json"):
        assert why in nightly.report(name)


@pytest.mark.parametrize(("lost", "verdict"), [(False, "confirmed"), (True, "unconfirmed")])
def test_a_slower_recipe_is_never_blamed_on_the_machine(nightly, lost, verdict):
    nightly.commit(16000)
    nightly.run()
    if lost:
        tree.remove(nightly.project.store)
    nightly.matrix(build="echo 160 > $OUT/speed")
    assert verdicts(nightly.run())[1] == [verdict]


@pytest.mark.parametrize(
    ("options", "status", "verdict"),
    [([], 0, "unconfirmed"), (["--history", "reports/history.sqlite"], 1, "confirmed")],
)
def test_a_shard_confirms_if_it_can_read_the_history(nightly, options, status, verdict):
    nightly.commit(16000)
    nightly.run()
    nightly.commit(160)
    before = (nightly.project.folder / "reports/history.sqlite").read_bytes()
    nightly.run("--shard", "1/1", "--reports", "shard", *options)
    assert (nightly.project.folder / "reports/history.sqlite").read_bytes() == before
    assert main(["report", "shard"]) == status
    merged = json.loads(nightly.report("report.json"))
    assert [(each["verdict"], each["since"]) for each in merged["slowdowns"]] == [
        (verdict, merged["id"])
    ]


def test_bisect_finds_the_slow_commit_past_one_that_does_not_run(nightly, capfd):
    good, *_, slow, _ = map(nightly.commit, (16000, 15900, "+", 15800, 160, 161))
    status, found = nightly.bisect(capfd, good)
    assert (status, found["first_bad"], found["failure"]["name"]) == (0, slow, "stream::triad")
    assert found["failure"]["details"][1] == "at this step, triad goes from 15,800 to 160 MB/s"


def test_bisect_refuses_a_commit_that_is_no_slower(nightly, capfd):
    good, _ = nightly.commit(16000), nightly.commit(15900)
    for options, words in [([], "no metric is shown"), (["--metric", "trad"], "mean 'triad'")]:
        status, found = nightly.bisect(capfd, good, *options)
        assert (status, words in found["error"]) == (2, True)


@pytest.mark.long
@pytest.mark.parametrize("lost", [False, True])
def test_a_slowdown_is_confirmed_in_containers(in_docker, lost):
    nightly = Nightly(in_docker)
    text = (MATRIX % {**nightly.keys, "load": "load"}).replace(" / $(<load)", "")
    text = text.replace("{lib: {", "{lib: {image: base, memory: 256m, ")
    in_docker.matrix(text.replace("needs: lib", "needs: lib\n        memory: 256m"))
    nightly.commit(16000)
    nightly.run()
    if lost:
        for stored in (in_docker.store / "trees").iterdir():
            tree.remove(stored)
    nightly.commit(160)
    assert verdicts(nightly.run()) == (1, ["confirmed"])
    assert ("build" in nightly.good_logs()) == lost


@pytest.mark.parametrize("recovers_first", [True, False])
def test_a_machine_that_was_slow_for_a_while_hides_no_later_slowdown(nightly, recovers_first):
    nightly.commit(1000)
    nightly.run()
    nightly.load.write_text("2")
    for _ in range(3):
        assert verdicts(nightly.run()) == (0, ["machine"])
    nightly.load.write_text("1")
    if recovers_first:
        assert verdicts(nightly.run()) == (0, [])
    nightly.commit(600)
    assert verdicts(nightly.run()) == (1, ["confirmed"])


def test_a_slow_point_that_goes_missing_is_not_mended(nightly):
    nightly.commit(1000)
    nightly.run()
    nightly.commit(100)
    since = nightly.run().report["id"]
    in_other_unit = (MATRIX % {**nightly.keys, "load": nightly.load}).replace("MB/s", "GB/s")
    nightly.project.matrix(in_other_unit)
    for _ in range(2):
        ran = nightly.run()
        assert verdicts(ran) == (1, ["confirmed"]) and "not measured any more" in ran.said
    nightly.project.matrix(in_other_unit.replace("higher", f"higher, accept: {since}"))
    assert verdicts(nightly.run()) == (0, [])


def test_a_flaky_test_is_measured_until_it_has_its_samples(nightly):
    count = nightly.project.write("count", "")
    flaky = f"retries: 2\n        run: echo >>{count}; (($(wc -l <{count}) % 4)) || exit 1; echo"
    matrix = MATRIX % {**nightly.keys, "load": nightly.load}
    nightly.project.matrix(matrix.replace("run: echo", flaky))
    nightly.commit(16000)
    nightly.run()
    nightly.commit(160)
    assert verdicts(nightly.run()) == (1, ["confirmed"])
