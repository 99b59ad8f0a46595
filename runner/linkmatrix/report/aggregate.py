"""Makes a run out of JUnit files that other tools wrote: a job for each file."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.report.cases import is_red
from linkmatrix.results.junit import read_cases
from linkmatrix.results.model import Case, JobResult, Run, Status, worst


def aggregate(paths: Sequence[Path], reports: Path) -> Run:
    """The run of the files, and of the XML files in the folders. It has no id yet."""
    started = datetime.now(UTC).isoformat(timespec="seconds")
    files: dict[Path, Path] = {}
    for path in paths:
        for file in _files(path, reports.resolve()):
            files.setdefault(file.resolve(), file)
    cases = {str(file): tuple(read_cases(file)) for file in files.values()}
    jobs = tuple(_job(name, found) for name, found in cases.items() if found)
    return Run(
        id="",
        status=worst(job.status for job in jobs if job.status != Status.SKIPPED),
        started=started,
        seconds=sum(job.seconds for job in jobs),
        cells=(),
        jobs=jobs,
        notes=tuple(f"{name} holds no test case" for name, found in cases.items() if not found),
    )


def _files(path: Path, reports: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := list(_xml_under(path, reports)):
        return files
    raise InputError(f"{path}: holds no .xml file")


def _xml_under(folder: Path, reports: Path) -> Iterator[Path]:
    """Unlike a glob, this does not pass over a folder that cannot be read."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from error
    for entry in entries:
        if not entry.is_dir():
            if entry.suffix.lower() == ".xml":
                yield entry
        elif not entry.is_symlink() and not _is_earlier_report(entry, reports):
            yield from _xml_under(entry, reports)


def _is_earlier_report(folder: Path, reports: Path) -> bool:
    """Reading this command's own output would count every case again."""
    return folder.resolve().parent == reports and (folder / "report.json").is_file()


def _job(name: str, cases: tuple[Case, ...]) -> JobResult:
    status, reason = Status.PASSED, ""
    if red := sum(map(is_red, cases)):
        status, reason = Status.FAILED, f"{red:,} of {len(cases):,} test cases failed"
    elif all(case.outcome == "skipped" for case in cases):
        status, reason = Status.SKIPPED, "every test case was skipped"
    seconds = sum(case.seconds for case in cases)
    return JobResult(name, "test", name, {}, status, reason, seconds=seconds, cases=cases)
