"""Tells whether two failures are the same one, though lines, paths and versions have moved."""

import re

from linkmatrix.backport.abi import unversioned
from linkmatrix.report.cases import is_red
from linkmatrix.results.excerpt import cause_among
from linkmatrix.results.model import Finding, JobResult

_FOLDERS = re.compile(r"(?:/[^\s/:'\"]+)+/")
_NUMBERS = re.compile(r"\b(?:0x)?[0-9a-f]{6,}\b|\d+")
_TEMPORARY = re.compile(r"\b(?:cc|tmp\.?)\w{6,10}\b")
_COUNT_OF_CASES = re.compile(r"[\d,]+ of [\d,]+ test cases failed")
_EXIT = re.compile(r"exit status (\d+)")
_FIRST_STATUS_OF_THE_SHELL = 126  # from here on: not executable, not found, or killed by a signal


def of_finding(finding: Finding) -> str:
    message = _FOLDERS.sub("", unversioned(finding.message))
    return f"{finding.rule} {unversioned(finding.file)} {message}"


def of_job(job: JobResult) -> str:
    """Why a job failed as a whole: its reason, and its log's first complaint or last line."""
    return f"{job.reason}: {of_line(cause_among(job.excerpt))}"


def of_line(line: str) -> str:
    return _NUMBERS.sub("", _TEMPORARY.sub("", _FOLDERS.sub("", line)))


def beside_cases(job: JobResult) -> set[str]:
    """What a failed job's reason holds besides its red cases, such as a crash or a time-out."""
    faults = set()
    for fault in job.reason.split("; "):
        if found := _EXIT.fullmatch(fault):
            # Many suites exit with the number of their failures.
            status, red = int(found[1]), sum(map(is_red, job.cases))
            fault = "exit status" if status < _FIRST_STATUS_OF_THE_SHELL or status == red else fault
        if fault and not _COUNT_OF_CASES.fullmatch(fault):
            faults.add(fault)
    return faults
