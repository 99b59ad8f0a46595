"""One run out of the shards of a plan. It passes only if every shard is there, once and whole."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from statistics import mode

from linkmatrix.report.search import Found
from linkmatrix.results.model import CellResult, JobResult, Run, Shard, Status, cell_status
from linkmatrix.results.status import run_status, unmet_requirements


@dataclass(frozen=True, slots=True, eq=False)
class _Part:
    folder: Path
    run: Run
    shard: Shard

    @property
    def name(self) -> str:
        return f"shard {self.shard.index}/{self.shard.count}"


def merge(found: Found, folder: Path) -> Run:
    """Copies the shards' logs and files into the folder, and gives the run to report there."""
    parts, strangers = _of_one_plan(found)
    runs = [part.run for part in parts]
    jobs = _worst_jobs(parts)
    for part in parts:
        _copy_files(part, jobs, folder)
    results = {job_id: _with_own_log(job) for job_id, (job, _) in jobs.items()}
    cells = _cells(parts, results)
    # A shard lists the cells of the others as left out. Those of a missing shard stay so.
    present = {frozenset(cell.values.items()) for cell in cells}
    excluded = [each for each in runs[0].excluded if frozenset(each.values.items()) not in present]
    required = _once(name for run in runs for name in run.required)
    errors = [
        *_gaps(parts),
        *strangers,
        *_other_sources(parts),
        *_unlocked(parts),
        *found.gaps,
        *(f"{part.name}: {error}" for part in parts for error in part.run.errors),
        *unmet_requirements(required, [job for run in runs for job in run.jobs]),
    ]
    run = Run(
        id=folder.name,
        status=Status.ERROR,
        started=min(run.started for run in runs),
        seconds=max(run.seconds for run in runs),
        cells=cells,
        jobs=tuple(results.values()),
        axes=runs[0].axes,
        excluded=tuple(excluded),
        errors=_once(errors),
        notes=_once(note for run in runs for note in run.notes),
        context=_context(parts),
        required=required,
        has_tests=runs[0].has_tests,
        sources={entry: digest for run in runs for entry, digest in run.sources.items()},
    )
    return replace(run, status=run_status(run))


def _once(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _of_one_plan(found: Found) -> tuple[list[_Part], list[str]]:
    """The shards of the plan that most of them have, and an error for each other run."""
    parts = [_Part(path, run, run.shard) for path, run in found.runs.items() if run.shard]
    parts.sort(key=lambda part: part.shard.index)
    plan = mode(part.shard.plan for part in parts)
    ours = [part for part in parts if part.shard.plan == plan]
    strangers = [
        f"{part.folder} holds {part.name} of another plan than {ours[0].folder}: "
        "give every shard the same matrix, options and number of shards"
        for part in parts
        if part.shard.plan != plan
    ]
    for path, run in found.runs.items():
        if not run.shard:
            strangers.append(f"{path} holds a run that is no shard")
    return ours, strangers


def _gaps(parts: Sequence[_Part]) -> Iterator[str]:
    count = parts[0].shard.count
    for index in range(1, count + 1):
        folders = [str(part.folder) for part in parts if part.shard.index == index]
        if not folders:
            yield f"shard {index}/{count} is missing"
        elif len(folders) > 1:
            yield f"shard {index}/{count} is there {len(folders)} times: {', '.join(folders)}"
    yield from (f"{part.name} was interrupted" for part in parts if part.run.interrupted)


def _other_sources(parts: Sequence[_Part]) -> Iterator[str]:
    first_reader: dict[str, _Part] = {}
    for part in parts:
        for entry, digest in part.run.sources.items():
            first = first_reader.setdefault(entry, part)
            if first.run.sources[entry] != digest:
                yield (
                    f"{part.name} read other sources than {first.name}: "
                    "give every shard the same checkout, and pin a git ref that moves"
                )


def _unlocked(parts: Sequence[_Part]) -> list[str]:
    """The merged report would name the lock for all of them."""
    free = [part for part in parts if "lock" not in part.run.context]
    return [f"{part.name} ran without --locked, unlike others" for part in free if free != parts]


def _worst_jobs(parts: Sequence[_Part]) -> dict[str, tuple[JobResult, _Part]]:
    jobs: dict[str, tuple[JobResult, _Part]] = {}
    for part in parts:
        for job in part.run.jobs:
            if job.id not in jobs or _rank(job) < _rank(jobs[job.id][0]):
                jobs[job.id] = job, part
    return jobs


def _rank(job: JobResult) -> tuple[int, bool]:
    return list(Status).index(job.status), not job.flaky


def _copy_files(part: _Part, jobs: Mapping[str, tuple[JobResult, _Part]], folder: Path) -> None:
    """Each keeps its path, but those of a result that is not the one reported go to shard-I/."""
    outranked = {Path(job.log).stem for job in part.run.jobs if job.log and jobs[job.id][1] != part}
    for source in sorted(part.folder.glob("*/*")):
        if source.is_symlink() or source.parent.is_symlink():
            continue  # it could put any file of this machine into the reports
        if folder.resolve().is_relative_to(source.parent.resolve()):
            continue  # the merge goes into the shard's folder, and would copy itself without end
        target = folder / source.parent.name / source.name
        if outranked & {source.name, source.stem} or target.exists():
            target = target.parent / f"shard-{part.shard.index}" / source.name
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=_links, dirs_exist_ok=True)
        else:
            shutil.copyfile(source, target)


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_symlink()]


def _with_own_log(job: JobResult) -> JobResult:
    """The page shows the log, so its path must not lead out of the run's folder."""
    path = PurePosixPath(job.log or "")
    return replace(job, log=None) if path.is_absolute() or ".." in path.parts else job


def _cells(parts: Sequence[_Part], jobs: Mapping[str, JobResult]) -> tuple[CellResult, ...]:
    placed = {
        position: cell
        for part in parts
        for position, cell in zip(part.shard.positions, part.run.cells, strict=True)
    }
    return tuple(
        replace(cell, status=cell_status(jobs[job] for job in cell.jobs))
        for _, cell in sorted(placed.items())
    )


def _context(parts: Sequence[_Part]) -> dict[str, str]:
    contexts = [part.run.context for part in parts]
    names = _once(name for context in contexts for name in context)
    facts = {}
    for name in names:
        facts[name] = "; ".join(_once(context[name] for context in contexts if name in context))
    arrived = len({part.shard.index for part in parts})
    return facts | {"shards": f"{arrived} of {parts[0].shard.count}"}
