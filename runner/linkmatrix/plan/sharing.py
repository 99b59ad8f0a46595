"""One job for all the cells that agree on everything that it can see."""

from collections.abc import Mapping
from typing import Any

from linkmatrix.plan.ids import cell_id, job_id
from linkmatrix.plan.model import Job
from linkmatrix.plan.wiring import Step
from linkmatrix.results.model import Kind
from linkmatrix.spec.model import Build, Check, Command, Image, Test
from linkmatrix.spec.names import environment_name
from linkmatrix.spec.references import AnyTemplate

_KINDS: dict[type, Kind] = {Image: "image", Build: "build", Check: "check", Test: "test"}


class _Views(dict[tuple[str, ...], tuple[dict[str, str], str]]):
    """A cell's values and their id, for each choice of variables. Its jobs make few choices."""

    def __init__(self, cell: Mapping[str, str]) -> None:
        self.cell = cell

    def __missing__(self, names: tuple[str, ...]) -> tuple[dict[str, str], str]:
        cell = self.cell
        values = {name: cell[name] for name in names if name in cell}
        view = self[names] = values, cell_id(values)
        return view


class SharedJobs:
    def __init__(self) -> None:
        self.by_id: dict[str, Job] = {}  # each after what it depends on
        self._ids: dict[tuple[object, ...], str] = {}
        self._specs: dict[tuple[object, ...], Any] = {}
        self._terms: dict[tuple[object, ...], tuple[Any, tuple[str, ...]]] = {}

    def of_cell(self, steps: tuple[Step, ...], values: Mapping[str, str]) -> dict[Step, str]:
        """The id of each step's job."""
        ids: dict[Step, str] = {}
        views = _Views(values)
        for step in steps:
            key = (step, *map(values.get, step.names))
            if (found := self._ids.get(key)) is None:
                job = self._job(step, views, ids)
                found = self._ids[key] = self.by_id.setdefault(job.id, job).id
            ids[step] = found
        return ids

    def spec(self, template: AnyTemplate, values: Mapping[str, str]) -> Any:
        key = (template, *map(values.get, template.named))
        if key not in self._specs:
            self._specs[key] = template.fill(values)
        return self._specs[key]

    def _job(self, step: Step, views: _Views, ids: Mapping[Step, str]) -> Job:
        template, cell = step.template, views.cell
        key = (step, *map(cell.get, template.named))
        if key not in self._terms:
            spec = self.spec(template, cell)
            self._terms[key] = spec, _requires(template, spec, cell)
        spec, requires = self._terms[key]
        kind = _KINDS[template.model]
        variables = views[step.uses][0]
        if kind in ("build", "test") and spec.env:
            _check_env(template, spec, variables)
        image = ids[step.image] if step.image else None
        needs = tuple(map(ids.__getitem__, step.needs))
        values, values_id = views[step.names]
        own_id = job_id(kind, template.name, values_id, step.suffix)
        return Job(own_id, kind, template.name, values, variables, spec, image, needs, requires)


def _requires(template: AnyTemplate, spec: object, cell: Mapping[str, str]) -> tuple[str, ...]:
    names = template.capabilities(cell) if template.requires else ()
    counts_gpus = isinstance(spec, Command) and spec.gpus
    if counts_gpus and not any(name.partition(":")[0] == "gpu" for name in names):
        return (*names, "gpu")
    return names


def _check_env(template: AnyTemplate, spec: Command, variables: Mapping[str, str]) -> None:
    """A job must not run with another value than the one that its cell is reported under."""
    for name, value in variables.items():
        upper = environment_name(name)
        if spec.env.get(upper, value) != value:
            raise template.node.at("env", upper).error(
                f"{template.label}: env {upper} would hide the variable {name}={value}; "
                "rename one, or leave the variable out of uses"
            )
