"""Refuses a misspelt capability, which would skip its job on every machine."""

from collections.abc import Collection, Iterable

from linkmatrix.errors import InputError
from linkmatrix.plan.model import Plan
from linkmatrix.spec.capabilities import check_capability
from linkmatrix.spec.matrix import Matrix
from linkmatrix.spec.placeholders import is_undecided


def check_requirements(
    matrix: Matrix, plan: Plan, required: Iterable[str], host_labels: Collection[str]
) -> None:
    """`required` are those of --require."""
    labels = {*matrix.labels, *host_labels}
    places = dict.fromkeys(required, "--require")
    for template in matrix.jobs.values():
        for item in template.requires:
            if not is_undecided(item.name.data):
                places.setdefault(item.name.data, item.name.say(template.label))
    for profile_name, profile in matrix.profiles.items():
        for name in profile.require:
            places.setdefault(name, f"{matrix.file}: profiles.{profile_name}.require")
    for job in plan.jobs:
        for name in job.requires:
            if name not in places:
                template = matrix.jobs[job.name]
                places[name] = template.node.say(template.label)
    for name, place in places.items():
        try:
            check_capability(name, labels)
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
