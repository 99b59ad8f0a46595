"""Follows a branch's changed lines through the builds and tests of both sides."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from linkmatrix.execute import gcov
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.watch import Watch
from linkmatrix.plan.model import Job, Plan, source_of, with_prerequisites
from linkmatrix.plan.select import with_dependents
from linkmatrix.reach.coverage import Coverage
from linkmatrix.reach.diff import Diff
from linkmatrix.reach.edits import edits_of
from linkmatrix.reach.fate import fate
from linkmatrix.reach.model import Reach
from linkmatrix.reach.watched import WatchedJob
from linkmatrix.results.model import Status
from linkmatrix.sources.ignore import Ignore
from linkmatrix.spec.model import Build, Test
from linkmatrix.workflows.pair import Say
from linkmatrix.workflows.run import Runner


class Tracing:
    def __init__(
        self, diff: Diff, head: Plan, readers: Iterable[str], runner: Runner, say: Say
    ) -> None:
        """`readers` are the ids of the jobs whose source is the repository."""
        self._diff, self._plan, self._runner, self._say = diff, head, runner, say
        self._coverage: dict[str, Coverage] = {}
        self._unmeasured: dict[str, str] = {}
        watched = frozenset(with_dependents(head, readers))
        self._sources = [file for file in diff.files if file.diff.kind == "source"]
        changes_code = any(each.added or each.removed for each in map(edits_of, self._sources))
        self._to_measure = frozenset(
            job.id
            for job in head.jobs
            if isinstance(job.spec, Build) and job.spec.coverage
            if changes_code and job.id in watched
        )
        tests = [job.id for job in head.jobs if job.kind == "test"]
        self._tested = set(with_prerequisites(tests, {job.id: job for job in head.jobs}))
        insists = changes_code or any(file.diff.is_renamed for file in self._sources)
        self.base = Watch(watched, insists=insists)
        self.head = Watch(watched, insists=insists)

    def base_built(self, base: Executor) -> None:
        if not self._needs_plain_builds(base):
            self.head.instrumented.update(self._to_measure)

    def reached(self) -> set[str]:
        builds = _jobs(self._plan, self.head.compilations)
        return with_dependents(
            self._plan, [job.id for job in builds if self._files(job, self.head)]
        )

    def _needs_plain_builds(self, base: Executor) -> bool:
        """A measurement does. So may what links a static library, with another compiler perhaps."""
        users = _jobs(self._plan, with_dependents(self._plan, self._to_measure))
        outputs = (base.outcomes[name].output for name in self._to_measure)
        archives = (any(output.folder.rglob("*.[ao]")) for output in outputs if output)
        return any(map(_measures, users)) or any(archives)

    def head_ended(self, head: Executor) -> None:
        passed = {name for name, each in head.outcomes.items() if each.output}
        builds = _jobs(head.plan, self._to_measure & passed)
        builds = [build for build in builds if self._files(build, self.head)]
        if not builds:
            return
        self._say("coverage")
        executor = head if self.head.instrumented else self._run_instrumented(head, builds)
        for build in builds:
            try:
                self._coverage[build.id] = self._read_counters(executor, build)
            except gcov.Unmeasured as reason:
                self._unmeasured[build.id] = str(reason)

    def reach(self) -> Reach:
        return fate(self._diff, self._watched(self.base), self._watched(self.head))

    def cautions(self) -> Iterator[str]:
        for reason in self._diff.unreadable:
            yield f"the changed lines of a submodule are not known: {reason}"
        for build, reason in self._unmeasured.items():
            yield f"the coverage of {build} was not measured: {reason}"

    def _run_instrumented(self, head: Executor, builds: list[Job]) -> Executor:
        """None of these results enters a report. Their logs lie in head's folder `coverage`."""
        chosen = frozenset(build.id for build in builds)
        after = with_dependents(self._plan, chosen)
        tests = [
            job.id
            for job in _jobs(self._plan, after)
            if job.kind == "test" and not _measures(job)
            if head.outcomes[job.id].result.status != Status.SKIPPED
        ]
        jobs = _jobs(
            head.plan, after.intersection(with_prerequisites([*chosen, *tests], head.jobs))
        )
        folder = head.folder() / "coverage"
        (folder / "logs").mkdir(parents=True)
        executor = replace(
            head,
            watch=Watch(chosen, insists=True, instrumented=set(chosen)),
            outcomes=dict(head.outcomes),
            folder=lambda: folder,
        )
        self._runner.perform(executor, [_unmeasuring(job) for job in jobs])
        return executor

    def _read_counters(self, executor: Executor, build: Job) -> Coverage:
        watch, outcome = executor.watch, executor.outcomes[build.id]
        if not outcome.result.instrumented:
            raise gcov.Unmeasured(watch.unmeasured.get(build.id, outcome.result.reason))
        after = with_dependents(self._plan, [build.id])
        counters = {test: left for test, left in watch.counters.items() if test in after}
        return gcov.measure(executor, build, self._files(build, watch), counters)

    def _files(self, build: Job, watch: Watch) -> set[int]:
        """The changed files among those that the build compiled."""
        changed = [file.new for file in self._diff.files if file.new]
        return {
            counterpart.file
            for job in self._watched(watch)
            if job.id == build.id
            for file in changed
            for counterpart in job.counterparts(file, self._diff)
        }

    def _watched(self, watch: Watch) -> list[WatchedJob]:
        found = []
        for job in _jobs(self._plan, watch.compilations):
            source, coverage = source_of(job), self._coverage if watch is self.head else {}
            subdir = source.subdir if source else None
            compilation = watch.compilations[job.id]
            if compilation.unwatched and self._ignores_the_change(job, watch):
                continue
            measured = coverage.get(job.id, {})
            untested = bool(self._to_measure) and job.id not in self._tested
            found.append(WatchedJob(job.id, compilation, subdir, measured, untested))
        return found

    def _ignores_the_change(self, job: Job, watch: Watch) -> bool:
        """As a manual's build may. Then no changed source file can have reached its compiler."""
        source = source_of(job)
        if not source or source.subdir or not watch.jobs.isdisjoint(job.needs):
            return False
        paths = {path for each in self._sources for path in (each.diff.file, each.diff.base_file)}
        return bool(paths) and all(map(Ignore(source.ignore).covers, paths))


def _jobs(plan: Plan, ids: Iterable[str]) -> list[Job]:
    wanted = set(ids)
    return [job for job in plan.jobs if job.id in wanted]


def _measures(job: Job) -> bool:
    return isinstance(job.spec, Test) and bool(job.spec.metrics)


def _unmeasuring(job: Job) -> Job:
    """One run of a test is enough. A measurement runs only where another test needs it."""
    if not isinstance(job.spec, Test):
        return job
    return replace(job, spec=job.spec.model_copy(update={"metrics": {}, "repeat": 1, "warmup": 0}))
