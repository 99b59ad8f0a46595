"""Which weak C++ exports programs take from a library, and which they compile for themselves.

A library exports each inline function and template instance that its code happens to use. Its
symbol table does not tell those from explicit instantiations, but its headers do.
"""

import re
from dataclasses import replace
from enum import Enum, auto

from linkmatrix.compare.exports import reference, unmet
from linkmatrix.compare.headers import Headers
from linkmatrix.compare.prototypes import outline
from linkmatrix.linkcheck.cxx_names import demangled
from linkmatrix.results.model import Library
from linkmatrix.results.output_diff import OutputDiff, WeakExports

# The namespaces of the C++ library, and its placement `new` and `delete`.
_STANDARD = re.compile(
    r"_Z(?:T[A-Z]|G[VR])?[ZPK]*N?[rVKRO]*(?:S[tabsiod]|9__gnu_cxx|10__cxxabiv1)"
    r"|_Zn[wa][mj]Pv|_Zd[la]PvS_"
)
_OF_CLASS = ("_ZTV", "_ZTI", "_ZTS", "_ZTT", "_ZTC")  # vtables and typeinfo
_NAME = re.compile(r"(?:(\w+)::)?(~?\w+)(?:@|$)")
_DECORATION = re.compile(r"\[abi:\w+\]|\bdecltype ?@|-in-.*")


class Need(Enum):
    """Whether programs that were built against the headers may need an export."""

    NO = auto()
    PERHAPS = auto()
    YES = auto()


def read_weak_exports(old: Library, new: Library, base: Headers, head: Headers) -> WeakExports:
    needs = {each: need_of(each, base) for each in unmet(old.weak_cxx, new.exports)}
    needs |= {each: need_of(each, head) for each in unmet(new.weak_cxx, old.exports)}
    return WeakExports(
        new.file,
        needed=tuple(each for each in needs if needs[each] == Need.YES),
        unneeded=tuple(each for each in needs if needs[each] == Need.NO),
    )


def without_weak_exports(
    old: Library, new: Library, diff: OutputDiff | None
) -> tuple[Library, Library, tuple[str, ...]]:
    """Both, with only the differences that are sure to count, and the losses that may count."""
    recorded = {each.file: each for each in diff.weak_exports} if diff else {}
    read = recorded.get(new.file, WeakExports(new.file))
    lost, added = unmet(old.weak_cxx, new.exports), unmet(new.weak_cxx, old.exports)
    left_out = {*lost, *added}.difference(read.needed)
    if new.file not in recorded:
        left_out = {each for each in left_out if is_standard(each) or each[:4] not in _OF_CLASS}
    old, new = (
        replace(side, exports=tuple(it for it in side.exports if reference(it) not in left_out))
        for side in (old, new)
    )
    return old, new, tuple(sorted(left_out.intersection(lost).difference(read.unneeded)))


def is_standard(export: str) -> bool:
    return bool(_STANDARD.match(export))


def scope_and_name(export: str) -> tuple[str, str] | None:
    """A function's static variables and lambdas go by the function's name."""
    text = outline(demangled(export.partition("@")[0]))
    found = _NAME.search(_DECORATION.sub("", text))
    if not found or found[2].startswith("_Z"):
        return None
    return found[1] or "", found[2]


def need_of(export: str, headers: Headers) -> Need:
    """For a weak export with a C++ name."""
    names = scope_and_name(export)
    is_instance = "<" in re.sub(r"operator[<=>]+|\(.*", "", demangled(export))
    if names and is_instance and _is_instantiated(export, *names, headers):
        return Need.YES
    if is_standard(export):
        return Need.NO
    if export.startswith(_OF_CLASS):
        return _need_of_vtable(export, headers, is_instance)
    if not names or not headers.words:
        return Need.PERHAPS
    return _need_of_member(*names, headers, is_instance)


def _is_instantiated(export: str, scope: str, name: str, headers: Headers) -> bool:
    """A project's `extern template` for its `size` says nothing of `std::vector`'s."""
    templates = headers.prototypes.instantiated
    may_be_named = scope == "std" or not is_standard(export)
    return scope in templates or (name in templates and may_be_named)


def _need_of_vtable(export: str, headers: Headers, is_instance: bool) -> Need:
    """gcc makes them weak even where only the library has them."""
    names = scope_and_name(export)
    # Those of lambdas and of pointers to functions are made wherever they are used.
    if export[4:].lstrip("PK").startswith(("F", "Z")):
        return Need.NO
    if is_instance and names and headers.words and not headers.mention(names[1]):
        return Need.NO
    return Need.YES


def _need_of_member(scope: str, name: str, headers: Headers, is_instance: bool) -> Need:
    if not headers.mention(name) or (scope and not headers.mention(scope)):
        return Need.NO
    prototypes = headers.prototypes
    member = prototypes.member(scope, name)
    is_defined = member in prototypes.defined
    may_be_implicit = name.removeprefix("~") in (scope, "operator")
    if not is_instance:
        # It is inline, unless it has the attribute `weak`.
        is_inline = is_defined or may_be_implicit or not prototypes.only_declare(member)
        return Need.NO if is_inline else Need.YES
    if prototypes.only_declare(member):
        return Need.PERHAPS if is_defined else Need.YES
    if is_defined or (may_be_implicit and scope in prototypes.classes):
        return Need.NO
    return Need.PERHAPS  # a macro may declare it
