"""One run of a test: its exit status, JUnit files and metrics must all say that it passed."""

import shutil
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from linkmatrix.engines.log import is_abridged
from linkmatrix.engines.task import Folder
from linkmatrix.errors import InputError
from linkmatrix.execute import failed
from linkmatrix.execute.command import run_command
from linkmatrix.execute.work import Work
from linkmatrix.results.excerpt import telling_lines
from linkmatrix.results.junit import read_cases
from linkmatrix.results.metrics import read_metric
from linkmatrix.results.model import Case, JobResult, Metric, Status
from linkmatrix.spec.model import Test
from linkmatrix.store import tree


def run_once(work: Work, spec: Test) -> JobResult:
    begins_at = work.log_path.stat().st_size
    with work.store.scratch() as scratch:
        results = Folder(scratch / "results", "/results", "write")
        results.local.mkdir()
        failure = run_command(work, spec, scratch, {"RESULTS": results})
        with work.log_path.open("rb") as log, (scratch / "output").open("wb") as output:
            log.seek(begins_at)
            shutil.copyfileobj(log, output)
        result = _judge(work, spec, failure, results.local, scratch / "output")
        if result.status != Status.FAILED:
            failed.forget(work, spec)
            return result
        failed.keep(work, spec, scratch)
        return replace(result, excerpt=result.excerpt or telling_lines(scratch / "output"))


def _judge(work: Work, spec: Test, failure: str | None, results: Path, output: Path) -> JobResult:
    links = _keep_files(results, work.files_path)
    cases, junit_faults = _read_junit(spec, work.files_path, links)
    metrics, metric_faults = _read_metrics(spec, output)
    bad = [case for case in cases if case.outcome in ("failed", "error")]
    for case in bad:
        work.log.say(f"{case.outcome}: {case.name}: {case.message}\n{case.detail}".strip())
    all_skipped = bool(cases) and all(case.outcome == "skipped" for case in cases)
    faults = [f"{len(bad)} of {len(cases)} test cases failed"] if bad else []
    faults += [failure] if failure else [*junit_faults, *([] if all_skipped else metric_faults)]
    if faults:
        status, reason = Status.FAILED, "; ".join(faults)
    elif all_skipped:
        status, reason = Status.SKIPPED, f"all its cases were skipped: {cases[0].message}"
    else:
        status, reason = Status.PASSED, ""
    excerpt = tuple(f"{case.name}: {case.message}" for case in bad[:10] if case.message)
    return work.result(status, reason.rstrip(": "), cases=cases, metrics=metrics, excerpt=excerpt)


def _keep_files(results: Path, kept: Path) -> list[str]:
    """Keeps plain files only, since a link could put any file of the host into a report."""
    left_out = []
    tree.reclaim(results)
    for path, item in tree.walk(results):
        if item.is_file(follow_symlinks=False):
            (kept / path).parent.mkdir(parents=True, exist_ok=True)
            try:
                shutil.copyfile(item, kept / path)
            except OSError:
                tree.remove(kept)  # the reports will need room on that disk
                raise
        elif not item.is_dir(follow_symlinks=False):
            left_out.append(path)
    return left_out


def _read_junit(spec: Test, folder: Path, links: list[str]) -> tuple[tuple[Case, ...], list[str]]:
    files: dict[Path, None] = {}
    faults = []
    for glob in spec.junit:
        found = sorted(path for path in folder.glob(glob) if path.is_file())
        files.update(dict.fromkeys(found))
        if linked := [link for link in links if _in_the_way(link, glob)]:
            faults.append(f"$RESULTS/{linked[0]} is not a plain file")
        elif not found:
            faults.append(f"no JUnit file {glob} in $RESULTS")
    cases: list[Case] = []
    for file in files:
        try:
            cases += read_cases(file)
        except InputError as error:
            faults.append(str(error).replace(str(folder), "$RESULTS"))
    if spec.junit and not cases and not faults:
        faults.append("its JUnit holds no test case")
    return tuple(cases), faults


def _in_the_way(link: str, glob: str) -> bool:
    """Whether the glob takes the link for a file, or for a folder on the way to one."""
    names, wanted = Path(link).parts, Path(glob).parts
    leads = len(names) < len(wanted) and "**" not in wanted[: len(names)]
    leads = leads and all(map(fnmatchcase, names, wanted))
    return leads or Path(link).match(glob.removeprefix("**/"))


def _read_metrics(spec: Test, log: Path) -> tuple[tuple[Metric, ...], list[str]]:
    if spec.metrics and is_abridged(log):
        return (), ["it printed more than a log keeps, so measurements may be lost"]
    metrics, faults = [], []
    for name, wanted in spec.metrics.items():
        try:
            metric = read_metric(name, wanted.pattern, wanted.unit, wanted.better, log)
        except InputError as error:
            faults.append(str(error))
            continue
        if metric.points:
            metrics.append(replace(metric, threshold=wanted.threshold))
        else:
            faults.append(f"no line of its output gives the metric {name}")
    return tuple(metrics), faults
