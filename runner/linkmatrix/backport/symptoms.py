"""Tells whether two failures are the same one, though lines, paths and versions have moved."""

import re

from linkmatrix.backport.abi import unversioned
from linkmatrix.results.model import Finding, JobResult

_FOLDERS = re.compile(r"(?:/[^\s/:'\"]+)+/")
_NUMBERS = re.compile(r"\b(?:0x)?[0-9a-f]{6,}\b|\d+")
_TEMPORARY = re.compile(r"\b(?:cc|tmp\.?)\w{6,10}\b")
_COMPLAINT = re.compile(
    r"\b(?:error|fatal)\b[^:]{0,20}:|undefined reference|multiple definition", re.I
)


def of_finding(finding: Finding) -> str:
    message = _FOLDERS.sub("", unversioned(finding.message))
    return f"{finding.rule} {unversioned(finding.file)} {message}"


def of_job(job: JobResult) -> str:
    """Why a job failed as a whole: its reason, and its log's first complaint or last line."""
    line = next(filter(_COMPLAINT.search, job.excerpt), job.excerpt[-1] if job.excerpt else "")
    return f"{job.reason}: {_NUMBERS.sub('', _TEMPORARY.sub('', _FOLDERS.sub('', line)))}"
