"""What an earlier build left in a checkout.

All files of $SRC have one time, so make would take such a product for up to date, and compile
neither an edit nor with the cell's compiler.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from linkmatrix.sources import checkouts
from linkmatrix.store.tree import Entry

_SUFFIXES = (".o", ".lo", ".a", ".la", ".so", ".class", ".cubin", ".fatbin", ".ptx")
_ELF = b"\x7fELF"


class Compiled(NamedTuple):
    entry: Entry
    path: Path  # where it really lies
    within: Path  # the source, or the linked folder through which it was reached


def is_compiled(entry: Entry, path: Path) -> bool:
    if entry.path.endswith(_SUFFIXES):
        return True
    if entry.kind != "executable":
        return False
    with path.open("rb") as file:
        return file.read(len(_ELF)) == _ELF


def left_by_a_build(files: Iterable[Compiled]) -> set[Entry]:
    """Those that git ignores. Whoever names an ignored folder itself wants what it holds."""
    by_checkout: dict[Path, list[Compiled]] = defaultdict(list)
    for file in files:
        if top := checkouts.top_of(file.path.parent):
            by_checkout[top].append(file)
    products = set()
    for top, members in by_checkout.items():
        named = {file.within for file in members if top in file.within.parents}
        ignored = checkouts.ignored(top, [*named, *(file.path for file in members)])
        for file in members:
            if file.path in ignored and file.within not in ignored:
                products.add(file.entry)
    return products
