"""Reads the facts of an ELF file or a static archive."""

from collections.abc import Callable
from pathlib import Path

from linkmatrix.linkcheck import ar, dynamic, elf, names
from linkmatrix.linkcheck.device import stub
from linkmatrix.linkcheck.device.facts import DeviceFacts, read_device_facts
from linkmatrix.linkcheck.facts import Binary
from linkmatrix.linkcheck.window import Unreadable, Window, open_window, text

HEAD = 1024  # enough of a file to tell what it is
MAX_NAMES = 2000
X86 = ("x86_64", "i386", "x32")  # where a file that says nothing gets an executable stack
SHF_EXECINSTR = 4
DEBUG_FOLDERS = {"debug", ".debug"}
NO_LIBRARY = {"program": "a program", "archive": "a static archive", "object": "an object file"}


def read_binary(local: Path, name: str, beside: Callable[[str], Path | None]) -> Binary | None:
    """None for what is no host binary. `beside` finds the members of a thin archive."""
    with open_window(local) as window:
        head = window.head(HEAD)
        if head.startswith(elf.MAGIC):
            file = elf.Elf(window)
            if _is_debugging_file(file):
                folders = {*local.parts, *name.split("/")}
                if names.promises_binary(name) and DEBUG_FOLDERS.isdisjoint(folders):
                    raise Unreadable("it holds only debugging information, and no code")
                return None
            binary = _read_elf(file, name)
        elif head.startswith((ar.MAGIC, ar.THIN_MAGIC)):
            binary = _read_archive(window, name, beside)
        elif names.is_candidate(name, head):
            raise Unreadable("it has a library's name but no ELF header" if head else "it is empty")
        else:
            return None
    if binary and binary.kind in NO_LIBRARY and names.SHARED_LIBRARY.search(name):
        what = NO_LIBRARY[binary.kind]
        raise Unreadable(f"it has a shared library's name but is {what}, not linked with -shared")
    return binary


def _is_debugging_file(file: elf.Elf) -> bool:
    return any(s.name in (".dynamic", ".text") and s.type == elf.SHT_NOBITS for s in file.sections)


def _read_archive(window: Window, name: str, beside: Callable[[str], Path | None]) -> Binary | None:
    objects = []
    for member, contents in ar.members(window, beside):
        try:
            file = elf.Elf(contents) if contents.head(4) == elf.MAGIC else None
            if file and (one := _read_elf(file, f"{name}({member})")):
                objects.append(one)
        except Unreadable as fault:
            raise Unreadable(f"member {member}: {fault}") from None
    if not objects:
        return None
    exports = tuple(symbol for one in objects for symbol in one.exports)
    defined = {symbol.name for symbol in exports}
    imports = {s.name: s for one in objects for s in one.imports if s.name not in defined}
    return Binary(
        name,
        "archive",
        objects[0].machine,
        DeviceFacts(),
        exports=exports,
        imports=tuple(imports.values()),
        members=tuple(objects),
    )


def _read_elf(file: elf.Elf, name: str) -> Binary | None:
    if file.machine in ("cuda", "amdgpu") or file.type == elf.ET_CORE:
        return None
    if file.type == elf.ET_REL:
        return _read_object(file, name)
    if file.type not in (elf.ET_EXEC, elf.ET_DYN):
        raise Unreadable(f"the ELF type {file.type} is unknown")
    return _read_linked(file, name)


def _read_object(file: elf.Elf, name: str) -> Binary:
    if not file.sections:
        raise Unreadable("the object has no sections")
    symbols = [raw for raw in file.symtab() if raw.binding != elf.STB_LOCAL]
    exports = tuple(dynamic.symbol_of(raw) for raw in symbols if dynamic.is_exported(raw))
    imports = tuple(dynamic.symbol_of(raw) for raw in symbols if not raw.section)
    notes = [section for section in file.sections if section.name == ".note.GNU-stack"]
    return Binary(
        name,
        "object",
        file.machine,
        read_device_facts(file, exports, imports),
        exec_stack=bool(notes[0].flags & SHF_EXECINSTR) if notes else file.machine in X86,
        exports=exports,
        imports=imports,
    )


def _read_linked(file: elf.Elf, name: str) -> Binary:
    if not file.loadable:
        raise Unreadable("it has no loadable segment")
    for segment in file.loadable:
        file.contents(segment)  # raises if the file was cut short
    table = dynamic.Dynamic(file)
    exports, imports = table.symbols()
    soname = next(reversed(table.strings(dynamic.SONAME)), None)
    flags = table.value(dynamic.FLAGS_1)
    interpreter = None
    if requested := file.segment(elf.PT_INTERP):
        interpreter = text(file.contents(requested).head(4096).partition(b"\0")[0])
    is_program = (
        file.type == elf.ET_EXEC
        or flags & dynamic.DF_1_PIE
        or (interpreter and not soname and not names.LIBRARY.search(name))
    )
    if not is_program and not file.segment(elf.PT_DYNAMIC):
        raise Unreadable("the library has no dynamic section")
    needed = table.strings(dynamic.NEEDED)
    rpath, runpath = table.folders(dynamic.RPATH), table.folders(dynamic.RUNPATH)
    if max(len(needed), len(rpath), len(runpath)) > MAX_NAMES:
        raise Unreadable(f"it names more than {MAX_NAMES} libraries or folders, the limit")
    stack = file.segment(elf.PT_GNU_STACK)
    return Binary(
        name,
        "program" if is_program else "library",
        file.machine,
        read_device_facts(file, exports, imports, soname, needed),
        interpreter=interpreter,
        soname=soname,
        needed=needed,
        rpath=rpath,
        runpath=runpath,
        no_default_folders=bool(flags & dynamic.DF_1_NODEFLIB),
        no_dlopen=bool(flags & dynamic.DF_1_NOOPEN),
        exec_stack=bool(stack.flags & elf.PF_X) if stack else file.machine in X86,
        stub_driver=soname == stub.DRIVER and stub.is_stub(file, len(exports)),
        exports=exports,
        imports=imports,
        versions=table.versions,
        version_needs=table.version_needs,
    )
