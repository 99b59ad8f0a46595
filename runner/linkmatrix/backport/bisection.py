"""Finds the commit that brought one failure, by running as little as shows it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from linkmatrix.backport import history
from linkmatrix.backport.changes import Change
from linkmatrix.backport.comparison import compare
from linkmatrix.backport.cost import cells_by_cost, cost, is_failure, only_for
from linkmatrix.backport.git_bisect import Judgement, first_bad_candidates
from linkmatrix.backport.judgement import judgement
from linkmatrix.backport.sides import Project, plan_at
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.execute.runner import Runner
from linkmatrix.plan import narrow
from linkmatrix.results.model import CellResult, Run, Status
from linkmatrix.sources import git

# How often the tests on which the answer rests are run again, since a flaky one points anywhere.
CONFIRMATIONS = 3


@dataclass(frozen=True, slots=True)
class Step:
    sha: str
    result: Judgement
    reason: str
    report: str | None
    incremental: bool = False


@dataclass(frozen=True, slots=True)
class Bisection:
    candidates: tuple[history.Commit, ...]  # one, unless skipped commits hide which it is
    cell: CellResult
    failure: Change
    steps: tuple[Step, ...]


def find_ends(repository: Path, good: str, bad: str) -> tuple[str, str]:
    """Where good is on another branch, the search starts where the two part."""
    good_commit, bad_commit = git.commit_of(repository, good), git.commit_of(repository, bad)
    start = history.parting(repository, good_commit, bad_commit)
    if start == bad_commit:
        raise InputError(f"'{bad}' has no commit that '{good}' lacks: --good must be the older one")
    return start, bad_commit


def bisect(
    project: Project, good: str, bad: str, runner: Runner, say: Callable[[str], None]
) -> Bisection:
    search = _Search(project, good, runner, say)
    try:
        if found := search.find(bad):
            return found
    except InputError:
        if not search.incremental:
            raise
    say("incremental builds may have misled the search; it starts again with clean ones")
    found = _Search(project, good, replace(runner, incremental=False), say).find(bad)
    assert found
    return found


@dataclass
class _Search:
    project: Project
    good: str
    runner: Runner
    say: Callable[[str], None]
    incremental: set[str] = field(default_factory=set)  # the commits that were built so

    def find(self, bad: str) -> Bisection | None:
        """Nothing, if a clean build contradicts an incremental one on which the answer rests."""
        repository = self.project.repository
        self.say(f"bad {bad[:12]}")
        cell, failure, good_run = self._cheapest_failure(self._run(bad)[0])
        self.say(f"looking for {failure.name} in {cell.id}")
        self.project = replace(self.project, plan=only_for(self.project.plan, cell.id, failure.job))
        steps: list[Step] = []

        def judge(commit: str) -> Judgement:
            try:
                run, folder = self._run(commit)
                result, reason = judgement(failure, good_run, run)
                steps.append(Step(commit, result, reason, str(folder), _is_incremental(run)))
            except InputError as error:  # of this commit alone, such as a patch that does not apply
                steps.append(Step(commit, "skip", str(error), None))
            self.say(f"{commit[:12]} {steps[-1].result}: {steps[-1].reason}")
            return steps[-1].result

        found = first_bad_candidates(repository, self.good, bad, judge)
        candidates = tuple(history.commit(repository, sha) for sha in found)
        judged: dict[str, Judgement] = {self.good: "good", bad: "bad"}
        judged |= {step.sha: step.result for step in steps}
        self.runner = replace(self.runner, incremental=False)
        decisive = dict.fromkeys([*found, *self._witnesses(candidates, judged)])
        for commit in decisive:
            if commit in self.incremental:
                self.say(f"confirming {commit[:12]} with a clean build")
                if judge(commit) != judged[commit]:
                    return None
        if failure.kind == "test":
            for commit in decisive:
                if judged.get(commit) in ("good", "bad"):
                    self._require_steady(commit, judged[commit], failure, good_run)
        return Bisection(candidates, cell, failure, tuple(steps))

    def _require_steady(self, commit: str, first: Judgement, failure: Change, good: Run) -> None:
        self.say(f"running {failure.job} again on {commit[:12]}")
        for _ in range(CONFIRMATIONS):
            run, folder = self._run(commit)
            again = judgement(failure, good, run)[0]
            if again != first:
                raise InfrastructureError(
                    f"{failure.name} is flaky, so no commit can be blamed: {commit[:12]} was "
                    f"{first}, and then {again} (see {folder}). Give the test `repeat`, so that it "
                    "fails every time, or `retries`"
                )

    def _witnesses(
        self, candidates: tuple[history.Commit, ...], judged: Mapping[str, Judgement]
    ) -> Iterator[str]:
        """The candidates' parents. For one that never ran, git took a good descendant's word."""
        good = [sha for sha, result in judged.items() if result == "good"]
        for parent in (parent for commit in candidates for parent in commit.parents):
            later = (s for s in good if history.is_ancestor(self.project.repository, parent, s))
            yield parent if parent in judged else next(later, parent)

    def _cheapest_failure(self, bad: Run) -> tuple[CellResult, Change, Run]:
        jobs, good = {job.id: job for job in bad.jobs}, self.good[:12]
        for cell in cells_by_cost(bad):
            self.say(f"good {good} in {cell.id}")
            run, _ = self._run(self.good, cell)
            if regressions := compare(run, replace(bad, cells=(cell,))).regressions:
                ids = {jobs[each].name: each for each in cell.jobs if jobs[each].kind != "image"}
                return cell, min(regressions, key=lambda each: cost([ids[each.job]], jobs)), run
        if any(map(is_failure, bad.jobs)):
            raise InputError(f"the good commit {good} is not good: it fails wherever the bad does")
        raise InputError("the bad commit is not bad: nothing fails in the selected cells")

    def _run(self, commit: str, cell: CellResult | None = None) -> tuple[Run, Path]:
        plan = plan_at(self.project, commit)
        plan = narrow(plan, cell_ids=[cell.id]) if cell else plan
        # A part of a plan need not meet what is required of the whole.
        plan = replace(plan, profile=plan.profile.model_copy(update={"require": ()}))
        base = plan_at(self.project, self.good)
        run, folder = replace(self.runner, require=()).run(plan, trusted=False, base=base)
        if run.interrupted:
            raise KeyboardInterrupt
        lost = (f"{job.id}: {job.reason}" for job in run.jobs if job.status == Status.ERROR)
        if errors := [*run.errors, *lost]:
            raise InfrastructureError(f"{errors[0]} (see {folder})")
        if _is_incremental(run):
            self.incremental.add(commit)
        return run, folder


def _is_incremental(run: Run) -> bool:
    return any(job.incremental for job in run.jobs)
