"""What a run says of a job that takes long, or waits."""

import json
import re
from pathlib import Path
from threading import Timer

import pytest

from linkmatrix.cli import main, progress
from linkmatrix.store.store import Store


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LINKMATRIX_STORE", str(tmp_path / "store"))
    for name in ("LONG_SECONDS", "NOTICED_WAIT_SECONDS", "TICK_SECONDS", "HEARTBEAT_SECONDS"):
        monkeypatch.setattr(progress, name, 0.1)

    def run(build):
        matrix = {"version": 1, "axes": {"a": [1]}, "builds": {"slow": build}}
        Path("matrix.yaml").write_text(json.dumps(matrix))
        assert main(["run", "--engine=host", "--json"]) == 0
        out, err = capfd.readouterr()
        return json.loads(out), err

    return run


def test_a_long_job_shows_its_latest_line_its_expected_end_and_its_log(run):
    report, said = run({"run": "echo first; echo '[bold]second'; sleep 1.5", "cost": "1h"})
    assert re.search(
        r"running .* build:slow\S*, expected to end at \d\d:\d\d:\d\d\n +\[bold]second\n", said
    )
    assert Path(re.search(r"log: (.*)", said)[1]).samefile(
        f"reports/latest/{report['jobs'][0]['log']}"
    )


def test_a_job_that_waits_says_so_and_that_is_not_its_time(run, tmp_path):
    measurement = Store(tmp_path / "store").lock("host ")
    measurement.__enter__()
    Timer(3, measurement.__exit__, (None, None, None)).start()
    report, said = run({"run": "true"})
    assert re.search(r"waiting .* build:slow\S*, for a measurement on its host to end", said)
    job = report["jobs"][0]
    assert max(job["seconds"], job["build_seconds"]) < report["seconds"] - 1
