"""Which cells of the whole matrix a profile and `--where` keep."""

from collections.abc import Iterable, Mapping

from linkmatrix.errors import InputError
from linkmatrix.plan.model import Cell
from linkmatrix.results.model import Exclusion
from linkmatrix.spec.conditions import Condition, ConditionError, Predicate, parse
from linkmatrix.spec.grids import MATRIX
from linkmatrix.spec.matrix import Matrix
from linkmatrix.spec.model import Profile
from linkmatrix.spec.validation import unknown

Filter = tuple[Predicate, str]  # what a cell must meet, and the reason given to one that does not


def choose_profile(matrix: Matrix, name: str | None) -> tuple[str | None, Profile]:
    if name in (None, "default") and "default" not in matrix.profiles:
        return None, Profile()
    name = "default" if name is None else name
    if name not in matrix.profiles:
        raise InputError(f"{matrix.file}: {unknown('profile', name, matrix.profiles)}")
    return name, matrix.profiles[name]


def profile_filters(matrix: Matrix, name: str | None, profile: Profile) -> list[Filter]:
    kept = [(MATRIX, profile.matrices)] if profile.matrices else []
    filters = [
        (_among(axis, values), f"profile {name} keeps only {axis} {', '.join(values)}")
        for axis, values in [*kept, *profile.axes.items()]
    ]
    if profile.where:
        condition = parse(
            profile.where, matrix.variables, f"{matrix.file}: profiles.{name}.where: "
        )
        filters.append((condition.holds, f"profile {name} keeps only {condition.text}"))
    return filters


def where_filters(matrix: Matrix, where: str | None) -> list[Filter]:
    if where is None:
        return []
    condition = _parse_where(matrix, where)
    return [(condition.holds, f"--where keeps only {condition.text}")]


def select(cells: Iterable[Cell], filters: list[Filter]) -> tuple[list[Cell], list[Exclusion]]:
    kept, left_out = [], []
    for cell in cells:
        for holds, reason in filters:
            if not holds(cell.values):
                left_out.append(Exclusion(cell.values, reason))
                break
        else:
            kept.append(cell)
    return kept, left_out


def _among(axis: str, kept: tuple[str, ...]) -> Predicate:
    def holds(values: Mapping[str, str]) -> bool:
        return axis not in values or values[axis] in kept

    return holds


def _parse_where(matrix: Matrix, where: str) -> Condition:
    try:
        condition = parse(where, matrix.variables, "--where: ")
    except ConditionError as error:
        raise InputError(f"--where: {error}") from None
    if strangers := matrix.variables.strangers(condition):
        raise InputError(f"--where: {strangers[0]}")
    return condition
