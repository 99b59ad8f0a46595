"""Compares the types that a library's installed headers expose. abidiff judges their layout."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.compare.abixml import ENUM, RECORDS, Corpus, own_name
from linkmatrix.compare.abixml_cut import Cut
from linkmatrix.compare.exports import changed_exports, reference, shared_exports
from linkmatrix.compare.headers import Headers
from linkmatrix.results.model import Library
from linkmatrix.results.output_diff import TypeCheck, TypeOutcome

# Given the ABIXML of base and of head, it gives a line for each harmful change.
Abidiff = Callable[[bytes, bytes], list[str]]

MOST_LINES = 200
_END_MARK = re.compile(r"last|max|count|num|end|total|sentinel|size", re.IGNORECASE)
_IN_MODULE = re.compile(r"__\w+_MOD_|_QM|\w+_mp_\w+_$")  # by gfortran, flang and ifx


@dataclass(frozen=True)
class Side:
    library: Library
    corpus: Corpus
    headers: Headers
    ignore: AbiIgnore

    @cached_property
    def exposed(self) -> set[str]:
        file, names = self.library.file, self.corpus.names
        keys = self.corpus.exposed_by(self.headers)
        return {key for key in keys if not self.ignore.names(file, names[key])}

    def reached(
        self, exports: Iterable[str], opened: Collection[str], records: Collection[str] = ()
    ) -> set[str]:
        """The types that the exports and the records lead to, through those that are open."""
        declarations = self.corpus.declarations
        roots = [declarations[each] for each in exports if each in declarations]
        roots += (part for key in records for part in self.corpus.types[key])
        return self.corpus.reached(roots, opened) | set(records)

    def knows(self, type_name: str) -> bool:
        return type_name in self._type_names or self.headers.name_type(type_name)

    @cached_property
    def _type_names(self) -> set[str]:
        return {own_name(self.corpus.types[key][0]) for key in self.corpus.names}

    def declares(self, export: str) -> bool:
        name = export.partition("@")[0]
        if name.startswith("_Z") and export in self.corpus.declarations:
            name = self.corpus.declarations[export].get("name", "")
        return self.headers.mention(name)


class Promise:
    """What programs that were built against base rely on."""

    def __init__(self, base: Side) -> None:
        self._ignore, self._file = base.ignore, base.library.file
        exports = base.library.exports
        ignored = {each for each in exports if base.ignore.excuses(self._file, reference(each))}
        self.exports = [each for each in exports if each not in ignored]
        self.declared = set(filter(base.declares, self.exports))
        self._of_exports = base.reached(self.exports, base.exposed) & base.exposed
        self._of_exports |= base.reached(self.declared, base.exposed)
        self._of_ignored = base.reached(ignored, base.exposed)
        self._exposed = base.exposed

    def covers(self, key: str, name: str) -> bool:
        """Whether it covers that type or enumerator, which may be one that no export leads to."""
        if key in self._of_exports:
            return not self._ignore.names(self._file, name)
        if key not in self._exposed:
            return False
        if key in self._of_ignored:
            return self._ignore.takes_back(self._file, name)
        return not self._ignore.excuses(self._file, name)


def compare_types(base: Side, head: Side, abidiff: Abidiff) -> TypeCheck:
    file, promise = head.library.file, Promise(base)
    if not base.corpus.describes(promise.exports):
        return TypeCheck(file, TypeOutcome.UNDESCRIBED)
    if not head.corpus.describes(head.library.exports):
        return TypeCheck(file, TypeOutcome.STRIPPED)
    successors = _comparable_exports(base, head, promise)
    declared = {old: new for old, new in successors.items() if old in promise.declared}
    others = {old: new for old, new in successors.items() if old not in promise.declared}
    broken, doubtful = _changed_enumerators(base, head, promise)
    broken += _changed_layouts(base, head, promise, declared, abidiff)
    if others:
        # A macro may declare them, or they may be internal. Only their signatures count.
        on_base, on_head = _by_reference(others)
        doubtful += abidiff(
            Cut(base.corpus, on_base, head.knows).xml(), Cut(head.corpus, on_head, base.knows).xml()
        )
    untyped = _untyped_exports(base, head, promise)
    has_modules = any(_IN_MODULE.match(each) for each in base.library.exports)
    lines = bounded(broken), bounded(doubtful)
    return TypeCheck(file, TypeOutcome.COMPARED, *lines, untyped, has_modules=has_modules)


def promised_records(base: Side) -> tuple[set[str], set[str]]:
    """The names of those that programs lay out, and of those among them that calls copy."""
    promise, corpus = Promise(base), base.corpus
    reached = base.reached(promise.declared, base.exposed)
    named = (key for key, element in corpus.defined(*RECORDS) if own_name(element))
    records = {key for key in named if promise.covers(key, corpus.names[key])}
    functions = [corpus.declarations[it] for it in promise.declared if it in corpus.declarations]
    for element in (element for key in reached | records for element in corpus.types.get(key, ())):
        if element.tag == "function-type":
            functions.append(element)
        functions += element.iterfind("member-function[@vtable-offset]")
    passed = corpus.passed_by_value(functions) & records
    return {corpus.names[key] for key in records}, {corpus.names[key] for key in passed}


def _comparable_exports(base: Side, head: Side, promise: Promise) -> dict[str, str]:
    """Those that both sides describe. One that is gone or resized is reported elsewhere."""
    resized = {change.name for change in changed_exports(base.library, head.library)}
    described = base.corpus.declarations.keys() & promise.exports
    return {
        old: new
        for old, new in shared_exports(base.library, head.library)
        if old in described and new in head.corpus.declarations and reference(old) not in resized
    }


def _untyped_exports(base: Side, head: Side, promise: Promise) -> tuple[str, ...]:
    """Assembly code and ifuncs have no types, nor has a function that gcc merged with its twin."""
    return tuple(
        reference(old)
        for old, new in shared_exports(base.library, head.library)
        if old in promise.declared
        and not (old in base.corpus.declarations and new in head.corpus.declarations)
    )


def _by_reference(successors: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    on_base = {reference(old): old for old in successors}
    return on_base, {name: successors[old] for name, old in on_base.items()}


def _changed_layouts(
    base: Side, head: Side, promise: Promise, exports: Mapping[str, str], abidiff: Abidiff
) -> list[str]:
    opened, reached = _open_on_head(base, head), base.reached(exports, base.exposed)
    on_head = {name: key for key, name in _named_records(head).items() if key in opened}
    old_anchors, new_anchors = {}, {}
    for key, name in _named_records(base).items():
        if key not in reached and name in on_head and promise.covers(key, name):
            old_anchors[f"any_{name}"], new_anchors[f"any_{name}"] = key, on_head[name]
    if not exports and not old_anchors:
        return []
    old_exports, new_exports = _by_reference(exports)
    old = base.reached(old_exports.values(), base.exposed, old_anchors.values())
    new = head.reached(new_exports.values(), opened, new_anchors.values())
    # Head may hold by value what base only points to, such as a structure of the system's.
    emptied = set(_named_records(base).values()) - {base.corpus.names.get(key) for key in old}
    new = {key for key in new if key in opened or head.corpus.names.get(key) not in emptied}
    return abidiff(
        Cut(base.corpus, old_exports, head.knows, old, old_anchors).xml(),
        Cut(head.corpus, new_exports, base.knows, new, new_anchors).xml(),
    )


def _named_records(side: Side) -> dict[str, str]:
    """Names by id. A template's instance may hold a private type, so it is left out."""
    names = side.corpus.names
    return {
        key: names[key]
        for key, element in side.corpus.defined(*RECORDS)
        if own_name(element) and "<" not in names[key]
    }


def _open_on_head(base: Side, head: Side) -> set[str]:
    """Base decides. A record that head hides is still in old programs; one that it shows is not."""
    old, new = base.corpus.names, head.corpus.names
    public = {old[key] for key in base.exposed}
    private = {old[key] for key, element in base.corpus.defined(*RECORDS) if own_name(element)}
    private -= public
    hidden = public - {new[key] for key in head.exposed}
    opened = {key for key in head.exposed if new[key] not in private}
    return opened | {key for key, name in new.items() if name and name in hidden}


def _changed_enumerators(base: Side, head: Side, promise: Promise) -> tuple[list[str], list[str]]:
    """The breaks, and the doubts."""
    now = {}
    shown = _open_on_head(base, head) | head.reached(head.library.exports, head.exposed)
    for key, element in head.corpus.defined(ENUM):
        if key in shown:
            for each in element.iterfind("enumerator"):
                now[_qualified(head, base, key, each.get("name", ""))] = int(each.get("value", "0"))
    broken, doubtful = {}, {}
    for key, element in base.corpus.defined(ENUM):
        enumerators = element.findall("enumerator")
        for each in enumerators:
            bare, old = each.get("name", ""), int(each.get("value", "0"))
            if not promise.covers(key, bare):
                continue
            name = _qualified(base, head, key, bare)
            # An enum that head's code does not use is not in its debug information.
            new = now.get(name, old)
            if name not in now and bare in base.headers.words and bare not in head.headers.words:
                doubtful[name] = f"the enumerator {name} is gone"
            elif new > old and each is enumerators[-1] and _END_MARK.search(bare):
                doubtful[name] = f"the last enumerator {name} was {old} and is {new}"
            elif new != old:
                broken[name] = f"the enumerator {name} was {old} and is {new}"
    return list(broken.values()), list(doubtful.values())


def _qualified(side: Side, other: Side, key: str, enumerator: str) -> str:
    """An enum's name is left out where the other side lacks it, as it may have been renamed."""
    *scopes, name = side.corpus.names[key].split("::")
    return "::".join(filter(None, [*scopes, name if other.knows(name) else "", enumerator]))


def bounded(lines: Sequence[str]) -> tuple[str, ...]:
    more = [f"… and {len(lines) - MOST_LINES:,} more lines"] if len(lines) > MOST_LINES else []
    return (*lines[:MOST_LINES], *more)
