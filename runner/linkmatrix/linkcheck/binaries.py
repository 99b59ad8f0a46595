"""Tells what a file is, holds that against its name, and reads it."""

from dataclasses import replace
from typing import Literal

from linkmatrix.linkcheck import ar, elf, names, parsed
from linkmatrix.linkcheck.device.facts import DeviceFacts
from linkmatrix.linkcheck.elf_facts import read_elf
from linkmatrix.linkcheck.facts import Binary
from linkmatrix.linkcheck.window import Unreadable, Window, open_window

DEBUG_FOLDERS = {"debug", ".debug"}
NO_LIBRARY = {"program": "a program", "archive": "a static archive", "object": "an object file"}


def read_binary(local: str, name: str, beside: ar.Beside) -> Binary | None:
    """None for what is no host binary. `beside` finds the members of a thin archive."""
    with open_window(local) as window:
        head = window.head(names.HEAD)
        if head.startswith(elf.MAGIC):
            binary = parsed.once(_read_file, window, names.is_library(name))
        elif head.startswith(ar.MAGIC):
            binary = parsed.once(_read_archive, window)
        elif head.startswith(ar.THIN_MAGIC):  # its members can change while it does not
            binary = _read_archive(window, beside)
        elif names.is_candidate(name, head):
            raise Unreadable("it has a library's name but no ELF header" if head else "it is empty")
        else:
            return None
    if isinstance(binary, Binary):
        if binary.kind in NO_LIBRARY and names.is_shared_library(name):
            what = NO_LIBRARY[binary.kind]
            raise Unreadable(
                f"it has a shared library's name but is {what}, not linked with -shared"
            )
        return replace(binary, file=name)
    if binary == "debugging" and _should_hold_code(local, name):
        raise Unreadable("it holds only debugging information, and no code")
    return None


def _should_hold_code(local: str, name: str) -> bool:
    return names.promises_binary(name) and DEBUG_FOLDERS.isdisjoint(f"{local}/{name}".split("/"))


def _read_file(window: Window, has_library_name: bool) -> Binary | Literal["debugging"] | None:
    file = elf.Elf(window)
    sections = (*file.sections_named(".dynamic"), *file.sections_named(".text"))
    if any(section.type == elf.SHT_NOBITS for section in sections):
        return "debugging"
    if file.type == elf.ET_CORE and not has_library_name:
        return None
    return read_elf(file, "", has_library_name)


def _read_archive(window: Window, beside: ar.Beside = lambda _: None) -> Binary | None:
    objects = []
    for member, contents in ar.members(window, beside):
        try:
            head = contents.head(16)
            if head.startswith(elf.MAGIC):
                if one := read_elf(elf.Elf(contents), member, has_library_name=False):
                    objects.append(one)
            elif member.endswith(".o") and not head.startswith(names.OTHER_OBJECTS):
                raise Unreadable("it has an object's name but no ELF header")
        except Unreadable as fault:
            raise Unreadable(f"member {member}: {fault}") from None
    if not objects:
        return None
    return Binary("", "archive", objects[0].machine, DeviceFacts(), members=tuple(objects))
