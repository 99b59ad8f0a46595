"""Running many pingpong command lines in one container or guest, and reading how each ended."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

WORKLOAD_TESTS = Path(__file__).parents[1] / "workloads"
SOURCE = Path(__file__).parents[2] / "workloads" / "pingpong"
DAMAGED = "--min-size 1001 --max-size 4004 --iterations 3 --corrupt 2002"
FAULTS = {
    "ping": "rank 1 received a wrong byte at offset 2001 of message 2 of a batch of round trips",
    "pong": "rank 0 received a wrong byte at offset 2001 of message 2 of a batch of round trips",
    "stream": "rank 1 received a wrong byte at offset 2001 of message 63 of a window",
    "stale": "rank 1 received a wrong byte at offset 0 of message 0 of a batch of round trips",
}


def copy_source(folder):
    return shutil.copytree(SOURCE, folder, ignore=shutil.ignore_patterns("build"))


def script_for(commands):
    """Each command finds its own output in the file $output."""
    script = "\nrm -f run-[0-9]*\n"
    for index, command in enumerate(commands):
        script += f"status=0; output=run-{index}.out; : > $output\n"
        script += f"{command} --junit run-{index}.xml > $output 2>&1 || status=$?\n"
        script += f"echo $status > run-{index}.status\n"
    return script


def outcomes(folder, commands):
    """Each command's status, output and JUnit problems."""
    return [_outcome(folder / f"run-{index}") for index in range(len(commands))]


def _outcome(stem):
    cases = ElementTree.parse(stem.with_suffix(".xml")).iter("testcase")
    problems = {case.get("name"): case[0].get("message") for case in cases}
    status = int(stem.with_suffix(".status").read_text())
    return status, stem.with_suffix(".out").read_text(), problems


def assert_only_the_damaged_size_failed(outcome, fault):
    status, output, problems = outcome
    assert status == 1
    assert problems == {"1001 bytes": None, "2002 bytes": FAULTS[fault], "4004 bytes": None}
    assert "\n1001 " in output
    assert "\n2002 " not in output
