"""Brings back the build that a test measured in an earlier run: from the store, or made again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from linkmatrix.errors import InfrastructureError, InputError, LinkmatrixError
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.inputs import Caches, Sources
from linkmatrix.execute.options import RunOptions
from linkmatrix.plan.model import Job, source_of
from linkmatrix.results.slowdowns import Ingredient
from linkmatrix.sources.override import overridden
from linkmatrix.sources.snapshot import snapshot
from linkmatrix.spec.model import Build, Source
from linkmatrix.workflows.slowdowns.ingredients import leading_to, stored_output, stored_tree


def beside(run: Executor, folder: Path, *, untrusted: bool = False) -> Executor:
    """It starts from what the run has made. What it does leaves the run's results alone."""
    (folder / "logs").mkdir(parents=True)
    options = RunOptions(
        shared_cache=run.options.shared_cache, untrusted=untrusted or run.options.untrusted
    )
    return replace(run, options=options, outcomes=dict(run.outcomes), folder=lambda: folder)


class GoodBuild:
    """Today's test and images, with the sources and outputs of the earlier run."""

    def __init__(
        self, run: Executor, test: Job, good: Sequence[Ingredient], today: Sequence[Ingredient]
    ) -> None:
        self._run, self._jobs = run, leading_to(run, test)
        self._good = {part.name: part for part in good}
        self._today = {part.name: part for part in today}
        self._exact_sources: dict[str, bool] = {}  # of the jobs whose source was found
        self.doubts: list[str] = []  # how it differs from what was measured then

    def made(self, folder: Path, scratch: Path) -> tuple[Executor, Job]:
        """With its test, which is ready to run. A `LinkmatrixError` says why it cannot be had."""
        run, untrusted = self._run, any(part.untrusted for part in self._good.values())
        jobs = [self._with_its_source(job) for job in self._jobs]
        side = replace(
            beside(run, folder, untrusted=untrusted),
            plan=replace(run.plan, jobs=tuple(jobs)),
            sources=Sources(
                [job for job in jobs if job.kind != "image"], run.plan.folder, run.store
            ),
            # An old build must leave nothing in the caches of today's.
            caches=Caches(run.store, scratch, trusted=False, empty=False),
        )
        remade: set[str] = set()
        for job in jobs:
            if job.kind == "build" and not (
                remade.isdisjoint(job.needs) and self._found(side, job)
            ):
                self._make(side, job)
                remade.add(job.id)
        test = jobs[-1]
        self._require_source(test)
        if not self._is_as_it_was(test):
            self.doubts.append("the test's files, command or image may have changed too")
        return side, test

    def _found(self, side: Executor, job: Job) -> bool:
        part, today = self._good.get(job.name), side.outcomes[job.id]
        output = stored_output(part, side.store) if part else None
        if not output or (today.output and today.output.tree and not output.tree):
            return False
        side.outcomes[job.id] = replace(today, output=output)
        return True

    def _make(self, side: Executor, job: Job) -> None:
        self._require_source(job)
        result, part = side.perform(job), self._good.get(job.name)
        if not side.outcomes[job.id].output:
            raise InfrastructureError(f"{job.name} does not build again: {result.reason}")
        downloads = isinstance(job.spec, Build) and job.spec.network
        is_the_same = part is not None and result.output == part.output
        if not is_the_same and (downloads or not self._is_as_it_was(job)):
            self.doubts.append(f"{job.name} was built again, and perhaps not as it was then")

    def _is_as_it_was(self, job: Job) -> bool:
        part = self._good.get(job.name)
        has_its_recipe = part is not None and part.has_recipe_of(self._today[job.name])
        return has_its_recipe and self._exact_sources.get(job.id, False)

    def _require_source(self, job: Job) -> None:
        if job.id not in self._exact_sources:
            commit = self._good[job.name].commit
            why = f"commit {commit[:12]} cannot be read" if commit else "it has no commit"
            raise InputError(f"the store lacks the files of {job.name}, and {why}")

    def _with_its_source(self, job: Job) -> Job:
        """The one that has the files of that run. Failing that, its commit."""
        source, part = source_of(job), self._good.get(job.name)
        if job.kind == "image" or not source or not part or not (part.source or part.commit):
            self._exact_sources[job.id] = not source and not (part and part.source)
            return job
        nearest = None
        for candidate in self._candidates(source, part):
            with suppress(LinkmatrixError):
                taken = snapshot(candidate, self._run.plan.folder, self._run.store)
                if taken.digest == part.source:
                    today = self._run.sources.of(job)  # a stored tree has lost its files' ages
                    self._exact_sources[job.id] = not (today and today.ages)
                    return _with_source(job, candidate)
                if part.commit and candidate.ref == part.commit:
                    nearest = candidate
        if nearest is None:
            return job
        self._exact_sources[job.id] = False
        return _with_source(job, nearest)

    def _candidates(self, source: Source, part: Ingredient) -> Iterator[Source]:
        if part.commit and part.commit.isalnum():
            with suppress(InputError):
                yield overridden(source, self._run.plan.folder, path=None, ref=part.commit)
        if stored := stored_tree(part.source, self._run.store):
            yield Source(dir=str(stored))
        if source.url or source.debian:
            yield source


def _with_source(job: Job, source: Source) -> Job:
    return replace(job, spec=job.spec.model_copy(update={"source": source}))
