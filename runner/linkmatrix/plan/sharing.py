"""One job for all the cells that agree on everything that it can see."""

from collections.abc import Mapping
from typing import Any

from linkmatrix.plan.ids import job_id, suffix_of
from linkmatrix.plan.model import Job
from linkmatrix.plan.wiring import Step
from linkmatrix.results.model import Kind
from linkmatrix.spec.model import Build, Check, Command, Image, Test
from linkmatrix.spec.names import environment_name
from linkmatrix.spec.references import AnyTemplate

_KINDS: dict[type, Kind] = {Image: "image", Build: "build", Check: "check", Test: "test"}


class SharedJobs:
    def __init__(self) -> None:
        self.by_id: dict[str, Job] = {}  # each after what it depends on
        self._by_step: dict[tuple[object, ...], Job] = {}
        self._specs: dict[tuple[object, ...], Any] = {}

    def of_cell(self, steps: tuple[Step, ...], values: Mapping[str, str]) -> dict[Step, Job]:
        jobs: dict[Step, Job] = {}
        for step in steps:
            key = (step, *map(values.get, step.names))
            if (job := self._by_step.get(key)) is None:
                job = self._job(step, values, jobs)
                job = self._by_step[key] = self.by_id.setdefault(job.id, job)
            jobs[step] = job
        return jobs

    def spec(self, template: AnyTemplate, values: Mapping[str, str]) -> Any:
        key = (template, *map(values.get, template.named))
        if key not in self._specs:
            self._specs[key] = template.fill(values)
        return self._specs[key]

    def _job(self, step: Step, cell: Mapping[str, str], earlier: Mapping[Step, Job]) -> Job:
        template = step.template
        kind = _KINDS[template.model]
        values = {name: cell[name] for name in step.names if name in cell}
        variables = {name: cell[name] for name in step.uses if name in cell}
        spec = self.spec(template, cell)
        if kind in ("build", "test") and spec.env:
            _check_env(template, spec, variables)
        return Job(
            id=job_id(kind, template.name, values, _suffix(step) if step.marks else ""),
            kind=kind,
            name=template.name,
            values=values,
            variables=variables,
            spec=spec,
            image=earlier[step.image].id if step.image else None,
            needs=tuple([earlier[need].id for need in step.needs]),
            requires=_requires(template, spec, cell),
        )


def _requires(template: AnyTemplate, spec: object, cell: Mapping[str, str]) -> tuple[str, ...]:
    names = template.capabilities(cell) if template.requires else ()
    counts_gpus = isinstance(spec, Command) and spec.gpus
    if counts_gpus and not any(name.partition(":")[0] == "gpu" for name in names):
        return (*names, "gpu")
    return names


def _suffix(step: Step) -> str:
    return suffix_of(
        mark.what if mark.owner == step.template.name else f"{mark.owner}/{mark.what}"
        for mark in step.marks
    )


def _check_env(template: AnyTemplate, spec: Command, variables: Mapping[str, str]) -> None:
    """A job must not run with another value than the one that its cell is reported under."""
    for name, value in variables.items():
        upper = environment_name(name)
        if spec.env.get(upper, value) != value:
            raise template.node.at("env", upper).error(
                f"{template.label}: env {upper} would hide the variable {name}={value}; "
                "rename one, or leave the variable out of uses"
            )
