"""Says of each job whether the store answers for it, and if not, which input changed."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from linkmatrix.engines.host.inputs import changed_files
from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError
from linkmatrix.execute.context import JobContext, JobOutcome
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.jobs import build, check
from linkmatrix.execute.jobs.image import provide, recipe_of
from linkmatrix.hosts.hardware import Lacking
from linkmatrix.images.model import ImageFailed
from linkmatrix.plan.model import Job, prerequisites
from linkmatrix.results.model import Status
from linkmatrix.spec.model import Build, Check, ImageSpec
from linkmatrix.store.store import Store, key_of

NAMES = {
    "run": "the script",
    "env": "the variable",
    "needs": "the output of",
    "trees": "the work tree of",
    "policy": "the policy's",
    "engine": "the engine's",
    "code": "linkmatrix itself",
    "image": "the image",
}


@dataclass(frozen=True)
class Explanation:
    cached: bool
    why: str


def explain(jobs: Executor) -> dict[str, Explanation]:
    """Builds nothing, and makes no image."""
    return {job.id: _explain(jobs, job) for job in jobs.plan.jobs}


def _explain(jobs: Executor, job: Job) -> Explanation:
    if job.kind == "test":
        return Explanation(False, "tests always run")
    if first := [need for need in prerequisites(job) if need not in jobs.done]:
        return Explanation(False, f"waits for {', '.join(first)}, which will run first")
    try:
        with jobs.hosts.place(job, jobs.image(job)) as place:
            found = _look_up(jobs.work(job, place, Log(io.BytesIO()), Path(), Path()))
    except (Lacking, InfrastructureError, ImageFailed) as error:
        return Explanation(False, str(error))
    if isinstance(found, str):
        return Explanation(False, found)
    jobs.done[job.id] = found
    return Explanation(True, "")


def _look_up(work: JobContext) -> JobOutcome | str:
    """What the job left, or why it must run."""
    spec, passed = work.job.spec, work.result(Status.PASSED)
    if isinstance(spec, ImageSpec):
        if work.memo.refresh:
            return "refresh is on"
        recipe = replace(recipe_of(work, spec), make=False)
        image = provide(work, recipe, refresh=False, keep=False)
        return JobOutcome(passed, image=image)
    if isinstance(spec, Build):
        inputs = build.inputs_of(work, spec)
        if found := build.find(work, spec, key_of(inputs)):
            return JobOutcome(passed, output=found[0])
        return _why_not(work, inputs, "its output is gone from the store, or damaged")
    assert isinstance(spec, Check)
    if spec.pytest:
        return "checks with a pytest file always run"
    inputs = check.inputs_of(work, spec)
    if check.find(work, key_of(inputs)):
        return JobOutcome(passed)
    return _why_not(work, inputs, "a library of this host changed")


def _why_not(work: JobContext, inputs: dict[str, Any], if_recorded: str) -> str:
    if work.store.recall(key := key_of(inputs)):
        if work.memo.no_cache:
            return "no_cache is on"
        return "refresh is on, and it uses the network" if _refreshed(work) else if_recorded
    last = work.store.recall(work.last_inputs_key)
    if last is None:
        return "it has never run on this store"
    if key_of(last) == key:
        return "it did not pass last time"
    return "; ".join(_changes(last, inputs, work))


def _refreshed(work: JobContext) -> bool:
    return work.memo.refresh and isinstance(work.job.spec, Build) and work.job.spec.network


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], work: JobContext) -> Iterator[str]:
    for name in _differing(old, new):
        before, now = old.get(name), new.get(name)
        if name == "source":
            yield f"the source changed{_changed_files(before, now, work.store)}"
        elif name == "host files":
            yield from _changed_host_files(old, new, work)
        elif isinstance(before, dict) and isinstance(now, dict):
            yield f"{NAMES.get(name, name)} {', '.join(_differing(before, now))} changed"
        else:
            yield f"{NAMES.get(name, name)} changed"


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in {**old, **new} if key_of(old.get(name)) != key_of(new.get(name))]


def _changed_files(before: str | None, now: str | None, store: Store) -> str:
    old, new = (store.find_tree(digest) if digest else None for digest in (before, now))
    if not old or not new:
        return ""
    paths = sorted({entry.path for entry in {*store.listing(old)} ^ {*store.listing(new)}})
    return _some(paths)


def _changed_host_files(
    old: Mapping[str, Any], new: Mapping[str, Any], work: JobContext
) -> Iterator[str]:
    before, now = old.get("host files", {}), new.get("host files", {})
    if _differing(old, new) != ["host files"]:
        # Another script or source names other files, which need not have changed themselves.
        before = {place: stamp for place, stamp in before.items() if place in now}
        now = {place: now[place] for place in before}
    elif not before:
        yield "its record does not say which files of this host it depends on"
        return
    if paths := changed_files(before, now):
        yield "files of this host changed" + _some([_shown(path, work) for path in paths])


def _some(paths: list[str]) -> str:
    if not paths:
        return ""
    more = f" and {len(paths) - 5} more" if paths[5:] else ""
    return f" ({', '.join(paths[:5])}{more})"


def _shown(path: str, work: JobContext) -> str:
    """With the name of a variable in place of its value, which is never printed."""
    assert isinstance(work.job.spec, Build)
    for name, value in work.job.spec.env.items():
        if path == value:
            return f"{Path(path).name} in ${name}"
        if value.startswith("/") and Path(path).is_relative_to(value):
            return f"${name}/{Path(path).relative_to(value)}"
    return path
