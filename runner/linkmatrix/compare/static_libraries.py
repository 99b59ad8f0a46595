"""Whether a static library still defines what the installed headers and modules name."""

from collections.abc import Collection
from pathlib import Path

from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.compare.headers import Headers
from linkmatrix.compare.types import bounded
from linkmatrix.compare.weak_exports import Need, is_standard, need_of, scope_and_name
from linkmatrix.linkcheck.binary import ar
from linkmatrix.linkcheck.binary.elf import ELF_MAGIC, Elf
from linkmatrix.linkcheck.binary.reader import Unreadable, open_reader
from linkmatrix.linkcheck.binary.symbols import read_object_symbols
from linkmatrix.linkcheck.cxx_names import demangled
from linkmatrix.results.output_diff import InterfaceCheck


def is_static_library(file: str) -> bool:
    return file.endswith(".a")


def compare_archives(
    file: str, base: Path, head: Path, headers: Headers, fortran: Collection[str], ignore: AbiIgnore
) -> InterfaceCheck:
    """The headers are base's, and `fortran` has the symbols that its modules name."""
    try:
        old, new = _definitions(base), _definitions(head)
    except Unreadable as error:
        return InterfaceCheck(file, "archive", error=str(error))
    lines: dict[Need, list[str]] = {need: [] for need in Need}
    for name in sorted(old.keys() - new.keys()):
        if ignore.excuses(file, name):
            continue
        if name in fortran:
            need = Need.YES
        elif old[name]:
            need = need_of(name, headers)
        elif headers.words or fortran:
            need = _need_of_strong(name, headers)
        else:
            need = Need.PERHAPS
        lines[need].append(f"{demangled(name)} is no longer defined")
    return InterfaceCheck(file, "archive", bounded(lines[Need.YES]), bounded(lines[Need.PERHAPS]))


def _definitions(path: Path) -> dict[str, bool]:
    """Whether each is a weak C++ symbol. Hidden ones count, as the linker finds them too."""
    with open_reader(str(path)) as archive:
        if archive.head(8) != ar.MAGIC:
            raise Unreadable("it is a thin archive, or no archive")
        # Only the index knows the symbols of an object that was compiled with -flto.
        found = {name: is_standard(name) for name in ar.indexed_names(archive)}
        for name, member in ar.members(archive, lambda _: None):
            if member.head(4) == ELF_MAGIC:
                table = read_object_symbols(Elf(member))
                found |= {it.name: it.is_weak_cxx for it in table.definitions} if table else {}
            elif name.endswith(".o") and not found:
                raise Unreadable(f"it has no index, and {name} is no ELF file")
    return found


def _need_of_strong(symbol: str, headers: Headers) -> Need:
    """A static library cannot hide its internal functions, so only those in the headers count."""
    names = scope_and_name(symbol)
    if not names:
        return Need.PERHAPS
    scope, name = names
    if not headers.mention(name) or (scope and not headers.mention(scope)):
        return Need.NO
    if headers.prototypes.only_declare(headers.prototypes.member(scope, name)):
        return Need.YES
    return Need.PERHAPS  # a macro may declare it, or a parameter have its name
