"""The benchmarks' own logic: a contender cannot win by failing."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from docs_examples import DOCS, blocks

from benchmarks.bench import require_jobs
from benchmarks.goals import Line, table
from benchmarks.race import Contender, NotDone, Sample, Timing, Trial, race, require
from benchmarks.recipes import Recipe, files_in, require_output
from benchmarks.rows.links import PLUGIN, POLICY, require_checked
from linkmatrix.cli import main

EVERYTHING, ONE_ROW = (shlex.split(line) for line in blocks("performance.md", "sh")[0].splitlines())


def says_done(name, *command, once=False):
    trial = Trial(command, lambda output: require(output == "done\n", "no work was done"))
    return Contender(name, lambda folder: trial, once)


def timing(*seconds):
    return Timing("some", tuple(Sample(each, 0, 100 * each) for each in seconds))


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (["sh", "-c", "echo done; exit 1"], "exit status 1"),
        (["sh", "-c", "echo done; kill -9 $$"], "exit status -9"),
        (["true"], "no work was done"),
        (["no-such-program"], "did not start"),
        (["sh", "-c", "mkdir ../first 2>/dev/null && echo done; true"], "no work was done"),
    ],
    ids=["fails", "is killed", "does nothing", "is missing", "works only once"],
)
def test_a_contender_that_fails_gives_no_figure_on_either_side(command, complaint, tmp_path):
    contenders = [says_done("bad", *command), says_done("good", "echo", "done")]
    bad, good = race(contenders, 2, tmp_path, print)
    assert complaint in bad.failure
    assert (good.failure, len(good.samples)) == (None, 2)
    lines = [Line("w", bad, good, "speed", 0), Line("w", good, bad, "speed", 0)]
    lines.append(Line("w", bad, None, "seconds", 1000))
    assert [(line.figure, line.verdict) for line in lines] == [(None, "invalid")] * 3
    assert "met" not in table(lines)


def test_contenders_take_turns_and_another_one_starts_each_round(tmp_path):
    def noting(name, once=False):
        return says_done(name, "sh", "-c", f"printf {name} >>../order; echo done", once=once)

    race([noting("a"), noting("b"), noting("c", once=True)], 3, tmp_path, print)
    assert (tmp_path / "order").read_text() == "abc" + "ba" + "ab"


@pytest.mark.parametrize(
    ("measure", "figure", "met", "missed"),
    [("speed", 4, 4, 4.1), ("time", 0.25, 0.25, 0.2), ("seconds", 2, 2.1, 2)],
)
def test_medians_are_held_against_the_goal(measure, figure, met, missed):
    lines = [Line("w", timing(9, 2, 1), timing(8, 7, 99), measure, goal) for goal in (met, missed)]
    assert [(line.figure, line.verdict) for line in lines] == [(figure, "met"), (figure, "missed")]


def test_peak_memory_is_the_commands_and_not_the_harnesss(tmp_path):
    ballast = b"x" * 150_000_000
    large = says_done("large", sys.executable, "-c", "b'x' * 80_000_000; print('done')")
    large, small = race([large, says_done("small", "echo", "done")], 1, tmp_path, print)
    assert small.megabytes < 40 < 80 < large.megabytes < len(ballast) / 1e6


@pytest.mark.parametrize("spoil", ["echo other >app", "rm app", "touch extra"])
def test_an_output_must_hold_the_same_files_and_bytes(spoil, tmp_path):
    for name in ("app", "library"):
        (tmp_path / name).write_text(name)
    recipe = Recipe("id", "name", "image", None, "", {}, {}, (), Path(), files_in(tmp_path))
    require_output(recipe, tmp_path)
    subprocess.run(["sh", "-c", spoil], cwd=tmp_path, check=True)
    with pytest.raises(NotDone, match=spoil.split()[-1].lstrip(">")):
        require_output(recipe, tmp_path)


@pytest.mark.parametrize("change", [{"cached": True}, {"status": "skipped"}, {"id": "other"}])
def test_a_cold_run_must_have_built_every_job(change):
    job = {"id": "app", "kind": "build", "status": "passed", "reason": "", "cached": False}
    require_jobs({"jobs": [job]}, ["app"], cached=False)
    with pytest.raises(NotDone):
        require_jobs({"jobs": [job | change]}, ["app"], cached=False)


def test_a_link_check_must_have_judged_what_it_lists(tmp_path, capfd):
    driver, plugin, policy = (tmp_path / name for name in ("libcuda.so.1", PLUGIN, "policy.yaml"))
    cc = ["cc", "-shared", "-x", "c", "/dev/null", "-x", "none", "-Wl,--no-as-needed", "-nostdlib"]
    subprocess.run([*cc, "-Wl,-soname,libcuda.so.1", "-o", driver], check=True)
    subprocess.run([*cc, driver, "-o", plugin], check=True)
    policy.write_text(POLICY)
    for options in ([], [f"--policy={policy}"]):
        main(["check", f"--root={tmp_path}", str(plugin), *options, "--json"])
        output = capfd.readouterr().out
        require_checked([plugin], output, driver_provided=bool(options))
        with pytest.raises(NotDone, match="the driver"):
            require_checked([plugin], output, driver_provided=not options)
        with pytest.raises(NotDone, match="not checked"):
            require_checked([plugin, driver], output, driver_provided=bool(options))


def run_benchmarks(command, reports, *words):
    done = subprocess.run(
        [*command, *words, "--reports", reports], cwd=DOCS.parent, capture_output=True, text=True
    )
    (saved,) = reports.glob("benchmarks-*.json")
    return done, json.loads(saved.read_text())["rows"]


def test_the_manuals_row_is_measured_though_another_cannot_be_set_up(tmp_path):
    words = ["cold", "-f", tmp_path / "absent.yaml", *ONE_ROW[ONE_ROW.index("--") + 1 :]]
    done, rows = run_benchmarks([sys.executable, "-m", "benchmarks"], tmp_path, *words)
    assert done.returncode == 1
    assert [line["verdict"] for line in rows["cold"]] == ["invalid"]
    growth, seconds, memory = (line["verdict"] for line in rows["planning"])
    assert {growth, memory} <= {"met", "missed"}
    assert seconds == ""  # measured, and held against no goal
    assert done.stdout.count("| planning 10,000 cells |") == 3


@pytest.mark.long
def test_every_row_does_its_work(tmp_path):
    nox = [sys.executable, "-m", *EVERYTHING[1:], "--"]
    done, rows = run_benchmarks(nox, tmp_path, "--rounds", "1")
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(rows) == 8
