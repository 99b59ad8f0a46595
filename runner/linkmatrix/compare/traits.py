"""What ABIXML leaves out of a structure: its alignment, and how a call passes it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from linkmatrix.compare.dwarf import RECORDS, Entry, units

_ALIASES = ("typedef", "const_type", "volatile_type", "atomic_type", "restrict_type")
_REFERENCES = ("reference_type", "rvalue_reference_type")
_PASS_BY_REFERENCE, _DEFAULTED_IN_CLASS, _COMPLEX = 4, 1, 3  # DWARF's numbers
_WORD = 8  # bytes. Beyond it, compilers choose instructions that fault on a misaligned object.


class Traits(NamedTuple):
    alignment: int = 1
    is_forced: bool = False  # an attribute sets the alignment
    by_reference: bool = False  # the Itanium C++ ABI's "non-trivial for the purposes of calls"


def read_traits(dump: Iterable[str], names: Collection[str]) -> dict[str, set[Traits]]:
    """Of the structures with those names. Two source files may each have one of a name."""
    found = defaultdict(set)
    for unit in units(dump):
        known: dict[Entry, Traits] = {}
        for entry in unit:
            record = entry.type if entry.tag == "typedef" else entry
            if not record or record.tag not in RECORDS or "declaration" in record.attributes:
                continue
            # A typedef counts only where it gives the structure its one name.
            if bool(record.name) == (record is entry) and entry.full_name in names:
                found[entry.full_name].add(_traits(entry, known))
    return found


def changed_traits(
    base: Mapping[str, set[Traits]], head: Mapping[str, set[Traits]], passed: Collection[str]
) -> Iterator[str]:
    """`passed` has those that a call takes or returns by value."""
    for name in sorted(base.keys() & head.keys()):
        old, new = max(base[name]), max(head[name])
        matters = old.is_forced or new.is_forced or max(old.alignment, new.alignment) > _WORD
        if matters and all(each.alignment != old.alignment for each in head[name]):
            yield f"'{name}' was aligned to {old.alignment} bytes and is to {new.alignment}"
        if name in passed and all(each.by_reference != old.by_reference for each in head[name]):
            how = "is now" if new.by_reference else "is no longer"
            yield (
                f"'{name}' {how} passed and returned through a hidden pointer: "
                "a destructor, or a copy or move constructor, changed in it or in a member"
            )


def unknown_traits(
    base: Mapping[str, set[Traits]], head: Collection[str], passed: Collection[str]
) -> Iterator[str]:
    """clang leaves out a class once it has constructors, if the library calls none of them."""
    for name in sorted(passed):
        if name in base and name not in head and not max(base[name]).by_reference:
            yield f"'{name}' is passed by value, and head's debug information does not describe it"


def _traits(entry: Entry | None, known: dict[Entry, Traits]) -> Traits:
    if entry is None:
        return Traits()
    if entry not in known:
        known[entry] = Traits()  # in case a damaged type holds itself
        traits = _natural_traits(entry, known)
        if forced := entry.number("alignment"):
            # Only a typedef can lower it, and clang states what was asked for.
            least = 1 if entry.tag == "typedef" else traits.alignment
            traits = traits._replace(alignment=max(forced, least), is_forced=True)
        known[entry] = traits
    return known[entry]


def _natural_traits(entry: Entry, known: dict[Entry, Traits]) -> Traits:
    if entry.tag in RECORDS:
        return _record_traits(entry, known)
    if "GNU_vector" in entry.attributes:
        count = sum(it.number("count") or it.number("upper_bound") + 1 for it in entry.children)
        return Traits(count * _traits(entry.type, known).alignment)
    if entry.tag in (*_ALIASES, "array_type", "member", "inheritance"):
        return _traits(entry.type, known)
    size = entry.number("byte_size") or _WORD  # clang gives a pointer no size
    return Traits(size // 2 if entry.number("encoding") == _COMPLEX else size)


def _record_traits(record: Entry, known: dict[Entry, Traits]) -> Traits:
    if "declaration" in record.attributes:
        # Compilers describe a class with a vtable only in the unit that has the vtable.
        return Traits(_WORD, by_reference=True)
    parts = [
        _traits(each, known)
        for each in record.children
        if each.tag in ("member", "inheritance") and "declaration" not in each.attributes
    ]
    if convention := record.number("calling_convention"):  # only clang states it
        by_reference = convention == _PASS_BY_REFERENCE
    else:
        by_reference = any(each.by_reference for each in parts) or _copies_itself(record)
    alignment = max((each.alignment for each in parts), default=1)
    return Traits(alignment, any(each.is_forced for each in parts), by_reference)


def _copies_itself(record: Entry) -> bool:
    """Whether its own declarations forbid a call to copy its bytes."""
    if any(each.number("virtuality") for each in record.children):
        return True
    methods = [
        each
        for each in record.children
        if each.tag == "subprogram" and "artificial" not in each.attributes
    ]
    name = record.name.partition("<")[0]
    destructors = [each for each in methods if each.name.startswith("~")]
    copiers = [each for each in methods if each.name == name and _takes(each, record, _REFERENCES)]
    usable = [each for each in (*destructors, *copiers) if "deleted" not in each.attributes]
    if any(each.number("defaulted") != _DEFAULTED_IN_CLASS for each in usable):
        return True
    if copiers:
        return all("deleted" in each.attributes for each in copiers)
    # A move assignment deletes the implicit copy constructor.
    return any(it.name == "operator=" and _takes(it, record, _REFERENCES[1:]) for it in methods)


def _takes(method: Entry, record: Entry, references: Collection[str]) -> bool:
    """Whether its one parameter is such a reference to the record."""
    parameters = [
        _bare(each.type)
        for each in method.children
        if each.tag == "formal_parameter" and "artificial" not in each.attributes
    ]
    if len(parameters) != 1 or not (only := parameters[0]):
        return False
    return only.tag in references and _bare(only.type) is record


def _bare(entry: Entry | None) -> Entry | None:
    return _bare(entry.type) if entry and entry.tag in _ALIASES else entry
