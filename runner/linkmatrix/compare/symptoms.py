"""Tells whether two failures are the same one, though lines, paths and versions have moved."""

import re

from linkmatrix.compare.abi import unversioned
from linkmatrix.results.log import cause_among
from linkmatrix.results.model import Finding, JobResult

_FOLDERS = re.compile(r"(?:/[^\s/:'\"]+)+/")
_NUMBERS = re.compile(r"\b(?:0x)?[0-9a-f]{6,}\b|\d+")
_TEMPORARY = re.compile(r"\b(?:cc|tmp\.?)\w{6,10}\b")


def of_finding(finding: Finding) -> list[str]:
    faults = finding.symbols or [_FOLDERS.sub("", unversioned(finding.message))]
    return [f"{finding.rule} {unversioned(finding.file)} {fault}" for fault in faults]


def of_job(job: JobResult) -> str:
    """Why a job failed as a whole: its reason, and its log's first complaint or last line."""
    return f"{job.reason}: {of_line(cause_among(job.excerpt))}"


def of_line(line: str) -> str:
    return _NUMBERS.sub("", _TEMPORARY.sub("", _FOLDERS.sub("", line)))
