"""A check job: the link checks on a build's output, resolved in the job's image."""

import os
from dataclasses import astuple, replace
from itertools import starmap
from pathlib import Path
from typing import Any

from linkmatrix.execute.cache import code_digest
from linkmatrix.execute.context import JobContext, JobOutcome
from linkmatrix.execute.jobs.script import turn_on_host
from linkmatrix.images.model import FileReader
from linkmatrix.linkcheck.check import check
from linkmatrix.linkcheck.loader.sysroot import Sysroot
from linkmatrix.results.causes import of_check
from linkmatrix.results.model import Case, Finding, JobResult, Status
from linkmatrix.spec.model import Check
from linkmatrix.store import disk_space, tree

CheckResult = tuple[tuple[Finding, ...], tuple[Case, ...]]


def run_check(work: JobContext, spec: Check) -> JobOutcome:
    key = work.key(inputs_of(work, spec))
    if not (known := find(work, key)):
        with work.store.lock(key, stop=work.stop):
            if not (known := find(work, key)):  # another run may have made it meanwhile
                return _run(work, spec, key)
    return JobOutcome(replace(_judge(work, known), cached=True))


def _run(work: JobContext, spec: Check, key: str) -> JobOutcome:
    host_files: dict[str, str | None] = {}
    with turn_on_host(work), work.engine.files(work.image) as reader:

        def entry(path: str) -> Path | None:
            # No image digest stands for the host's own files, so each one that counted is noted.
            if not work.engine.has_images:
                host_files[path] = _stamp(path)
            return reader(path)

        verdict = _check(work, spec, entry)
    result = _judge(work, verdict)
    # A user's pytest file may read anything, so like a test it always runs again.
    if result.status == Status.PASSED and not spec.pytest:
        findings, cases = ([astuple(each) for each in part] for part in verdict)
        work.memo.remember(key, {"findings": findings, "cases": cases, "host files": host_files})
    return JobOutcome(result)


def inputs_of(work: JobContext, spec: Check) -> dict[str, Any]:
    return {**work.inputs, "policy": spec.model_dump(mode="json"), "code": code_digest()}


def find(work: JobContext, key: str) -> CheckResult | None:
    record = work.memo.recall(key)
    if record and all(_stamp(path) == stamp for path, stamp in record["host files"].items()):
        findings = (
            replace(f, symbols=tuple(f.symbols)) for f in starmap(Finding, record["findings"])
        )
        return tuple(findings), tuple(starmap(Case, record["cases"]))
    return None


def _check(work: JobContext, spec: Check, entry: FileReader) -> CheckResult:
    builds = {output.name: work.engine.path(output.mount) for output in work.outputs.values()}
    mounts = {builds[output.name]: output.folder for output in work.outputs.values()}
    with work.store.scratch() as scratch, disk_space.watched(work.store.root):
        checked = check(
            [builds[spec.build]],
            spec,
            Sysroot(entry, mounts),
            scratch=scratch,
            builds=builds,
            build_folders=["/src" if work.engine.has_images else str(scratch.parent)],
            values=work.job.variables,
            policy_folder=work.folder,
        )
    return checked.findings, checked.cases


def _judge(work: JobContext, verdict: CheckResult) -> JobResult:
    findings, cases = verdict
    for case in cases:
        work.log.write(f"{case.outcome}: {case.name}\n".encode(errors="backslashreplace"))
    for finding in findings:
        severity = "ignored" if finding.ignored else finding.severity
        line = f"{severity}: {finding.rule}: {finding.message}\n"
        work.log.write(line.encode(errors="backslashreplace"))
    errors = [f"{f.rule}: {f.message}" for f in findings if f.fails]
    failed = [f"{c.name}: {c.message}" for c in cases if c.is_red]
    if faults := errors or failed:
        more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
        return work.result(
            Status.FAILED,
            faults[0] + more,
            excerpt=tuple(faults[1:10]),
            findings=findings,
            cases=cases,
            causes=tuple(of_check(findings, cases)),
        )
    return work.result(Status.PASSED, findings=findings, cases=cases)


def _stamp(path: str) -> str | None:
    """Changes when a host file does. Only that a folder is one matters: none is ever listed."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if tree.is_folder(Path(path)):
        return "folder"
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
