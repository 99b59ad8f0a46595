"""One run of a test: its exit status, JUnit files and metrics must all say that it passed."""

import shutil
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from linkmatrix.engines.base import Mount
from linkmatrix.engines.log import is_abridged
from linkmatrix.errors import InputError
from linkmatrix.execute.context import JobContext
from linkmatrix.execute.jobs import failed_trees, script
from linkmatrix.results.causes import (
    ABNORMAL_ENDINGS,
    ENDINGS,
    cut_short,
    of_cases,
    of_crashes,
    of_exit_status,
)
from linkmatrix.results.junit import UnreadableJunit, read_cases
from linkmatrix.results.log import telling_lines
from linkmatrix.results.metrics import read_metric
from linkmatrix.results.model import Case, Cause, CauseKind, JobResult, Metric, Status
from linkmatrix.spec.model import Test
from linkmatrix.store import tree


def run_once(context: JobContext, spec: Test, files: Path) -> JobResult:
    """What it leaves in $RESULTS is kept in `files`."""
    begins_at = context.log_path.stat().st_size
    with context.store.scratch() as scratch:
        results = Mount(scratch / "results", "/results", "write")
        results.local.mkdir()
        ending = script.run_script(context, spec, scratch, {"RESULTS": results})
        with context.log_path.open("rb") as log, (scratch / "output").open("wb") as output:
            log.seek(begins_at)
            shutil.copyfileobj(log, output)
        result = _judge(context, spec, ending, results.local, files, scratch / "output")
        if result.status != Status.FAILED:
            failed_trees.forget(context, spec)
            return result
        failed_trees.keep(context, spec, scratch)
        return replace(result, excerpt=result.excerpt or telling_lines(scratch / "output"))


def _judge(
    context: JobContext, spec: Test, ending: list[Cause], results: Path, files: Path, output: Path
) -> JobResult:
    links = _keep_files(results, files)
    cases, junit_causes = _read_junit(spec, files, links)
    metrics, metric_causes = _read_metrics(spec, output)
    red = [case for case in cases if case.is_red]
    for case in red:
        context.log.say(f"{case.outcome}: {case.name}: {case.message}\n{case.detail}".strip())
    all_skipped = bool(cases) and all(case.outcome == "skipped" for case in cases)
    causes = [*of_cases(cases), *_counting_cases(ending, len(red))]
    if red and ending and not cut_short(causes):
        causes += of_crashes(output, red)
    consequences = _consequences(causes)
    if all_skipped:
        metric_causes = []
    causes += [cause for cause in (*junit_causes, *metric_causes) if cause.kind not in consequences]
    if causes:
        excerpt = tuple(f"{case.name}: {case.message}" for case in red[:10] if case.message)
        return context.failure(causes, cases=cases, metrics=metrics, excerpt=excerpt)
    if all_skipped:
        reason = f"all its cases were skipped: {cases[0].message}".rstrip(": ")
        return context.result(Status.SKIPPED, reason, cases=cases, metrics=metrics)
    return context.result(Status.PASSED, cases=cases, metrics=metrics)


def _counting_cases(ending: list[Cause], red: int) -> list[Cause]:
    """Many suites exit with the number of their failures, however high."""
    return [
        replace(cause, kind=CauseKind.EXIT_STATUS) if cause == of_exit_status(red) else cause
        for cause in ending
    ]


def _consequences(causes: list[Cause]) -> set[CauseKind]:
    """The kinds of fault that only follow from how the script ended."""
    kinds = {cause.kind for cause in causes}
    follow = set()
    if not kinds.isdisjoint(ENDINGS):
        follow.add(CauseKind.METRIC_MISSING)
    if cut_short(causes) or CauseKind.FOLDER_REPLACED in kinds:
        follow.add(CauseKind.JUNIT_MISSING)
    if not kinds.isdisjoint(ABNORMAL_ENDINGS):
        follow.update((CauseKind.JUNIT_UNREADABLE, CauseKind.METRIC_UNREADABLE))
    return follow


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


def _read_junit(spec: Test, folder: Path, links: list[str]) -> tuple[tuple[Case, ...], list[Cause]]:
    files: dict[Path, None] = {}
    causes = []
    for glob in spec.junit:
        found = sorted(path for path in folder.glob(glob) if path.is_file())
        files.update(dict.fromkeys(found))
        if linked := [link for link in links if _in_the_way(link, glob)]:
            message = f"$RESULTS/{linked[0]} is not a plain file"
            causes.append(Cause(CauseKind.JUNIT_UNREADABLE, linked[0], message))
        elif not found:
            causes.append(Cause(CauseKind.JUNIT_MISSING, glob, f"no JUnit file {glob} in $RESULTS"))
    cases: list[Case] = []
    for file in files:
        name = file.relative_to(folder).as_posix()
        try:
            own = read_cases(file)
        except UnreadableJunit as error:
            message = f"$RESULTS/{name}: {error.fault}"
            causes.append(Cause(CauseKind.JUNIT_UNREADABLE, name, message))
            continue
        if not own:
            message = f"its JUnit holds no test case in $RESULTS/{name}"
            causes.append(Cause(CauseKind.JUNIT_MISSING, name, message))
        cases += own
    return tuple(cases), causes


def _in_the_way(link: str, glob: str) -> bool:
    """Whether the glob takes the link for a file, or for a folder on the way to one."""
    names, wanted = Path(link).parts, Path(glob).parts
    leads = len(names) < len(wanted) and "**" not in wanted[: len(names)]
    leads = leads and all(map(fnmatchcase, names, wanted))
    return leads or Path(link).match(glob.removeprefix("**/"))


def _read_metrics(spec: Test, log: Path) -> tuple[tuple[Metric, ...], list[Cause]]:
    if spec.metrics and is_abridged(log):
        message = "it printed more than a log keeps, so measurements may be lost"
        return (), [Cause(CauseKind.METRIC_UNREADABLE, "", message)]
    metrics, causes = [], []
    for name, wanted in spec.metrics.items():
        try:
            metric = read_metric(name, wanted.pattern, wanted.unit, wanted.better, log)
        except InputError as error:
            causes.append(Cause(CauseKind.METRIC_UNREADABLE, name, str(error)))
            continue
        if metric.points:
            metrics.append(replace(metric, threshold=wanted.threshold))
        else:
            message = f"no line of its output gives the metric {name}"
            causes.append(Cause(CauseKind.METRIC_MISSING, name, message))
    return tuple(metrics), causes
