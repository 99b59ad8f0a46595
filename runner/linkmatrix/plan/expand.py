"""The cells of the whole matrix: the product, then `exclude`, then `include`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from linkmatrix.plan.model import Cell, cell_id
from linkmatrix.results.model import Exclusion
from linkmatrix.spec.axes import MATRIX, Grid, Include
from linkmatrix.spec.conditions import Condition, Unordered
from linkmatrix.spec.yamlfile import Node

MAX_CELLS = 100_000
MAX_VALUES = 20_000_000  # cells times variables

Values = dict[str, str]


@dataclass(frozen=True, slots=True)
class Expansion:
    cells: list[Cell] = field(default_factory=list)  # with no jobs yet
    excluded: list[Exclusion] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def expand(grids: Iterable[Grid], variables: int) -> Expansion:
    whole = Expansion()
    for grid in grids:
        earlier = len(whole.cells) + len(whole.excluded)
        product = _product(grid, earlier, variables, whole.warnings)
        kept, excluded = _exclude(grid, product, whole.warnings)
        if added := _include(grid, kept, whole.warnings):
            _check_values(earlier + len(product) + len(added), variables, added[-1].node)
        restored = {cell_id(_base(grid) | dict(entry.axis_values)) for entry in added}
        whole.excluded.extend(left for left in excluded if cell_id(left.values) not in restored)
        whole.cells.extend(_identify(grid, kept, added))
    return whole


def _base(grid: Grid) -> Values:
    return {} if grid.name is None else {MATRIX: grid.name}


def _product(grid: Grid, earlier: int, variables: int, warnings: list[str]) -> list[Values]:
    cells = [_base(grid)]
    for axis in grid.axes:
        applies = [axis.when is None or axis.when.holds(cell) for cell in cells]
        count = earlier + len(cells) + sum(applies) * (len(axis.values) - 1)
        _check_cells(count, axis.node)
        _check_values(count, variables, axis.node)
        if not any(applies):
            warnings.append(axis.node.say(f"no cell has the axis {axis.name}"))
        grown = []
        for cell, multiplied in zip(cells, applies, strict=True):
            if multiplied:  # the last is no copy, so an axis of one value costs next to nothing
                grown += [{**cell, axis.name: value} for value in axis.values[:-1]]
                cell[axis.name] = axis.values[-1]
            grown.append(cell)
        cells = grown
    return cells


def _check_cells(cells: int, node: Node) -> None:
    if cells > MAX_CELLS:
        limit = f"the limit of {MAX_CELLS:,} cells, counted before exclude"
        raise node.error(f"the matrix has more than {limit}")


def _check_values(cells: int, variables: int, node: Node) -> None:
    if cells * variables > MAX_VALUES:
        limit = f"the limit of {MAX_VALUES:,} values"
        raise node.error(f"{cells:,} cells of {variables:,} variables are more than {limit}")


class _Index:
    """Finds the cells that have given values without a pass over all cells for each entry."""

    def __init__(self, cells: Sequence[Values]) -> None:
        self.cells = cells
        self.tables: dict[tuple[str, ...], dict[tuple[str | None, ...], list[int]]] = {}

    def matching(self, values: Mapping[str, str]) -> list[int]:
        names = tuple(values)
        if names not in self.tables:
            table = self.tables[names] = defaultdict(list)
            for position, cell in enumerate(self.cells):
                table[tuple(map(cell.get, names))].append(position)
        return self.tables[names].get(tuple(values.values()), [])


def _exclude(
    grid: Grid, cells: list[Values], warnings: list[str]
) -> tuple[list[Values], list[Exclusion]]:
    index = _Index(cells)
    reasons: dict[int, str] = {}
    undecided: dict[int, Unordered] = {}
    for entry in grid.exclude:
        hits = index.matching(entry.values)
        if entry.when:
            hits = _meeting(entry.when, cells, hits, undecided)
        if not hits:
            warnings.append(entry.node.say("this exclude entry is unused: it matches no cell"))
        for position in hits:
            reasons.setdefault(position, entry.reason)
    for position, error in undecided.items():
        if position not in reasons:  # else another entry has settled it
            raise error
    kept = [cell for position, cell in enumerate(cells) if position not in reasons]
    return kept, [Exclusion(cells[position], reasons[position]) for position in sorted(reasons)]


def _meeting(
    when: Condition, cells: list[Values], positions: list[int], undecided: dict[int, Unordered]
) -> list[int]:
    met = []
    for position in positions:
        try:
            if when.holds(cells[position]):
                met.append(position)
        except Unordered as error:
            undecided.setdefault(position, error)
    return met


def _include(grid: Grid, cells: list[Values], warnings: list[str]) -> list[Include]:
    """Add variables to the cells, and return the entries that are cells of their own."""
    index = _Index(cells)
    added = []
    for entry in grid.include:
        if hits := index.matching(entry.axis_values):
            for position in hits:
                cells[position].update(entry.others)
        elif _is_a_cell(grid, entry):
            added.append(entry)
        else:
            warnings.append(entry.node.say("this include entry is unused: it matches no cell"))
    return added


def _is_a_cell(grid: Grid, entry: Include) -> bool:
    values = _base(grid) | dict(entry.axis_values)
    if any(axis.name in values and values[axis.name] not in axis.values for axis in grid.axes):
        return True
    lacking = (axis for axis in grid.axes if axis.name not in values)
    return all(axis.when and not axis.when.holds(values) for axis in lacking)


def _identify(grid: Grid, product: list[Values], added: list[Include]) -> list[Cell]:
    axes = (*_base(grid), *(axis.name for axis in grid.axes))
    cells = []
    for values in product:
        own = {name: values[name] for name in axes if name in values}
        # Within the product, the axes that a cell has decide which ones it lacks.
        cells.append(Cell(cell_id(own), values, (), axes if added else tuple(own)))
    places = Counter(cell_id(entry.axis_values) for entry in added)
    extras = tuple({name: None for entry in added for name in entry.others})
    lines: dict[frozenset[tuple[str, str]], int] = {}
    for entry in added:
        values = {**_base(grid), **entry.axis_values, **entry.others}
        if (content := frozenset(values.items())) in lines:
            raise entry.node.error(f"this include entry repeats the cell of line {lines[content]}")
        lines[content] = entry.node.line
        pins = (*axes, *extras) if places[cell_id(entry.axis_values)] > 1 else axes
        own = {name: values[name] for name in pins if name in values}
        cells.append(Cell(cell_id(own), values, (), pins))
    return cells
