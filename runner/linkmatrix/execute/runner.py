"""One run, from a plan to its reports."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.execute.hardware import check_capability
from linkmatrix.execute.hosts import Hosts
from linkmatrix.execute.inputs import Caches, Sources
from linkmatrix.execute.jobs import INTERRUPTED, Jobs
from linkmatrix.execute.memo import Memo
from linkmatrix.execute.scheduler import schedule
from linkmatrix.execute.signals import Interruption
from linkmatrix.execute.summing import cell_results
from linkmatrix.execute.work import Done, bare_result
from linkmatrix.plan.model import Job, Plan
from linkmatrix.report import new_run_folder, point_latest, write_reports
from linkmatrix.report.verdict import run_status, unmet_requirements
from linkmatrix.results.model import JobResult, Run, Status
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store import Store, mark_as_output

NO_CONTAINER = (
    "The host engine ran this with no container: images were ignored, and nothing was isolated."
)

# Given the jobs of a run, gives what to call when one starts and when one ends.
Listeners = tuple[Callable[[Job], None], Callable[[JobResult], None]]
Progress = Callable[[Sequence[Job]], AbstractContextManager[Listeners]]


@dataclass(frozen=True)
class Runner:
    hosts: Mapping[str, HostEntry]
    store: Store
    reports: Path
    progress: Progress
    command: tuple[str, ...]  # the words that would run this again, but for the choice of cells
    slots: int | None = None
    require: tuple[str, ...] = ()
    no_cache: bool = False
    refresh: bool = False
    keep_images: bool = False
    made: set[str] = field(default_factory=set)

    @property
    def uses_containers(self) -> bool:
        return all(host.engine != "host" for host in self.hosts.values())

    def run(
        self, plan: Plan, *, reports: Path | None = None, trusted: bool = True
    ) -> tuple[Run, Path]:
        """Whatever ends the run, but for bad input, its reports are written."""
        plan = self._fit_to_engine(plan)
        required = (*plan.profile.require, *self.require)
        for capability in {*required, *(name for job in plan.jobs for name in job.requires)}:
            check_capability(capability)
        started, clock = datetime.now(UTC), time.monotonic()
        attempt = _Attempt(self, plan, reports or self.reports, trusted)
        interruption = Interruption()
        with interruption.noted():
            with ExitStack() as resources, interruption.raised():
                attempt.perform(resources)
            results = attempt.results()
            # One shard cannot tell: the merge of all of them does.
            unmet = [] if plan.shard else unmet_requirements(required, results.values())
            run = Run(
                id=attempt.folder().name,
                status=Status.ERROR,
                started=started.isoformat(timespec="seconds"),
                seconds=time.monotonic() - clock,
                cells=cell_results(plan, results, self.command),
                jobs=tuple(results.values()),
                axes=plan.axes,
                excluded=plan.excluded,
                errors=(*attempt.errors, *unmet),
                required=required,
                shard=plan.shard,
                notes=(
                    *plan.warnings,
                    *attempt.notes,
                    *([] if self.uses_containers else [NO_CONTAINER]),
                ),
                interrupted=interruption.happened,
                context=attempt.context,
            )
            run = replace(run, status=run_status(run))
            write_reports(run, attempt.folder())
            point_latest(attempt.folder())
        return run, attempt.folder()

    def _fit_to_engine(self, plan: Plan) -> Plan:
        if self.uses_containers:
            for job in plan.jobs:
                if job.kind != "image" and job.image is None:
                    raise InputError(
                        f"{plan.file}: {job.kind} {job.name} has no image; "
                        "give it one, or run with --engine host"
                    )
            return plan
        jobs = {job.id: replace(job, image=None) for job in plan.jobs if job.kind != "image"}
        cells = (replace(c, jobs=tuple(j for j in c.jobs if j in jobs)) for c in plan.cells)
        return replace(plan, jobs=tuple(jobs.values()), cells=tuple(cells))


class _Attempt:
    """The part of a run that may end anywhere, and what it had achieved by then."""

    def __init__(self, runner: Runner, plan: Plan, reports: Path, trusted: bool) -> None:
        self._runner, self._plan, self._reports, self._trusted = runner, plan, reports, trusted
        self._folder: Path | None = None
        self._done: dict[str, Done] = {}
        self.errors: list[str] = []
        self.notes: list[str] = []
        self.context = {"matrix": str(plan.file)}
        if plan.profile_name:
            self.context["profile"] = plan.profile_name

    def folder(self) -> Path:
        """Made late, so that bad input leaves no empty run behind."""
        if self._folder is None:
            self._folder = new_run_folder(self._reports)
            mark_as_output(self._folder)
        return self._folder

    def perform(self, resources: ExitStack) -> None:
        runner, plan, store, stop = self._runner, self._plan, self._runner.store, Event()
        no_cache = runner.no_cache or plan.profile.no_cache
        refresh = runner.refresh or plan.profile.refresh
        _keep_out_of_sources(self._reports)
        try:
            sources = Sources(plan.jobs, plan.folder, store)
            hosts = Hosts(runner.hosts, store, stop)
            resources.enter_context(hosts.connected(runner.slots))
            scratch = resources.enter_context(store.scratch())
        except (InfrastructureError, OSError) as error:
            self.errors.append(str(error))
            return
        several = len(hosts.all) > 1
        for host in hosts.alive:
            self.context[f"host {host.name}" if several else "engine"] = host.engine.describe()
        on_start, on_end = resources.enter_context(runner.progress(plan.jobs))
        jobs = Jobs(
            plan=plan,
            hosts=hosts,
            memo=Memo(store, no_cache, refresh, runner.keep_images or several, runner.made),
            sources=sources,
            caches=Caches(store, scratch, trusted=self._trusted, empty=no_cache),
            stop=stop,
            folder=self.folder(),
            on_start=on_start,
            on_end=on_end,
            done=self._done,
        )
        slots = sum(host.slots for host in hosts.alive)
        # Jobs that wait for one busy host must not keep the other hosts idle.
        at_once = runner.slots or (slots * 4 if several else slots)
        one_machine = not several and not hosts.alive[0].engine.allocates
        try:
            schedule(plan.jobs, jobs.perform, at_once, stop, one_machine=one_machine)
        finally:
            self.notes += hosts.losses

    def results(self) -> dict[str, JobResult]:
        reason = "the run could not start" if self.errors else INTERRUPTED
        done = dict(self._done)
        return {
            job.id: done[job.id].result
            if job.id in done
            else bare_result(job, Status.ERROR, reason)
            for job in self._plan.jobs
        }


def _keep_out_of_sources(reports: Path) -> None:
    """Or each run would change a source such as `dir: .`. A folder with other things stays in."""
    ours = ("README", "latest", ".")
    if reports.is_dir() and all(
        entry.name.startswith(ours) or (entry / "logs").is_dir() for entry in reports.iterdir()
    ):
        mark_as_output(reports)
