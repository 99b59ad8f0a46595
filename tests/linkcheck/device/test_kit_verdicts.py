"""The part of `nox -s gpu` that holds `runs_on` against what really loads."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

VERDICTS = Path(__file__).parents[3] / "workloads/gpu/harness/verdicts.py"


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (0, ["not ok 1 - sm_80", "# sm_80 runs, but check refuses it", "ok 2 - sm_90"]),
        (1, ["ok 1 - sm_80", "not ok 2 - sm_90", "# sm_90 fails, but check passes it"]),
    ],
)
def test_a_disagreement_fails_in_either_direction(cuda, tmp_path, status, expected):
    """The kit's loader is a stand-in, with which all programs end alike."""
    for folder in ("corpus", "system"):
        (tmp_path / folder).mkdir()
    for name in ("sm_80", "sm_90", "libstripped.so"):
        shutil.copy(cuda / name, tmp_path / "corpus")
    (tmp_path / "system/ld.so").write_text(f"#!/bin/sh\nexit {status}")
    (tmp_path / "system/ld.so").chmod(0o755)
    command = [sys.executable, VERDICTS, "corpus", "sm_90", "13.0"]
    env = {**os.environ, "RESULTS": str(tmp_path)}
    said = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    assert [line.partition(":")[0] for line in said.splitlines()] == ["1..2", *expected]


def test_a_folder_with_no_program_fails(tmp_path):
    command = [sys.executable, VERDICTS, tmp_path, "sm_90", "13.0"]
    env = {**os.environ, "RESULTS": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, "holds no program" in done.stderr) == (1, True)
