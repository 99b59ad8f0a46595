"""Shares the room of a pull request's comment among the page's items, the gravest first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import zip_longest

_MORE = "- … and {:,} more, which `--json` lists."
_NONE = "- No room for {:,}, which `--json` lists."
_FRAME = len("\n\n### \n\n") + len(_NONE.format(10**12))  # of a section, but for its title


class Gravity(IntEnum):
    FAULT = 0  # it makes the change unsafe
    GAP = 1  # it leaves the change not validated
    DOUBT = 2  # it calls for a review
    FACT = 3
    PASS = 4


@dataclass(frozen=True, slots=True)
class Item:
    """An item of a list, in Markdown."""

    gravity: Gravity
    full: str
    brief: str = ""  # what stands for it where room is short; by default its first line

    @property
    def shortest(self) -> str:
        return min(self.brief or self.full.partition("\n")[0], self.full, key=len)


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    items: Sequence[Item]


_Place = tuple[int, int]  # of an item: its section, and its position there
# What nobody must act on stays short even where there is room, so that the page is read.
_MOST_PER_SECTION = {Gravity.FACT: 4_000, Gravity.PASS: 4_000}


def items(gravity: Gravity, texts: Iterable[str]) -> list[Item]:
    return [Item(gravity, each) for each in texts]


def fitted(sections: Iterable[Section], room: int) -> list[str]:
    """Each section that has items, in `room` characters with the blank lines between them.

    No item is left out while a less grave one is shown.
    """
    filled = [section for section in sections if section.items]
    page = _Page(filled, room - sum(_FRAME + len(section.title) for section in filled))
    # The first fault of each section keeps its details, however many others there are.
    page.tell(page.in_turns(Gravity.FAULT, most=1), page.room // 4)
    shown: list[_Place] = []
    for gravity in Gravity:
        if gravity == Gravity.FACT:
            page.tell(shown, page.room)
        places = page.in_turns(gravity, characters=_MOST_PER_SECTION.get(gravity))
        if not page.name(places):
            break
        page.tell(places, page.room // 3)  # the rest is for the names of the less grave
        shown += places
    else:
        page.tell(shown, page.room)
    return [page.section(index) for index in range(len(filled))]


class _Page:
    def __init__(self, sections: Sequence[Section], room: int) -> None:
        self.sections = sections
        self.room = room
        self.shown: dict[_Place, str] = {}

    def in_turns(
        self, gravity: Gravity, most: int | None = None, characters: int | None = None
    ) -> list[_Place]:
        """One from each section, then a second, so that a long list crowds out no other."""
        lists = []
        for index, section in enumerate(self.sections):
            places, used = [], 0
            for position, item in enumerate(section.items):
                if item.gravity == gravity and (characters is None or used < characters):
                    places.append((index, position))
                    used += len(item.full)
            lists.append(places[:most])
        return [place for turn in zip_longest(*lists) for place in turn if place]

    def name(self, places: Iterable[_Place]) -> bool:
        """Gives whether all of them fit."""
        fits = [each in self.shown or self._put(each, self._item(each).shortest) for each in places]
        return all(fits)

    def tell(self, places: Iterable[_Place], most: int) -> None:
        """Shows each in full, as far as `most` further characters allow."""
        for place in places:
            full = self._item(place).full
            cost = len(full) - len(self.shown.get(place, ""))
            if cost <= most and self._put(place, full):
                most -= cost

    def section(self, index: int) -> str:
        section = self.sections[index]
        positions = sorted(position for each, position in self.shown if each == index)
        positions.sort(key=lambda position: section.items[position].gravity)
        lines = [f"- {self.shown[index, position]}" for position in positions]
        if left_out := len(section.items) - len(lines):
            lines.append(_MORE.format(left_out) if lines else _NONE.format(left_out))
        return f"### {section.title}\n\n" + "\n".join(lines)

    def _item(self, place: _Place) -> Item:
        return self.sections[place[0]].items[place[1]]

    def _put(self, place: _Place, text: str) -> bool:
        cost = len(text) + len("- \n")
        if place in self.shown:
            cost = len(text) - len(self.shown[place])
        if cost > self.room:
            return False
        self.room -= cost
        self.shown[place] = text
        return True
