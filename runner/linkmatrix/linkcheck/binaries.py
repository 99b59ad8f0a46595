"""Reads the facts of an ELF file or a static archive."""

import re
from collections.abc import Callable
from pathlib import Path

from linkmatrix.linkcheck import ar, dynamic, elf
from linkmatrix.linkcheck.device.facts import DeviceFacts, read_device_facts
from linkmatrix.linkcheck.facts import Binary, Symbol
from linkmatrix.linkcheck.window import Unreadable, Window, open_window, text

HEAD = 1024  # enough of a file to tell what it is
MAX_NAMES = 2000
LIBRARY_NAME = re.compile(r"(^|/)(lib[^/]*\.(so(\.\d+)+|a)|[^/]*\.so)$")
LINKER_SCRIPT = re.compile(rb"\s*(/\*|(GROUP|INPUT|OUTPUT_FORMAT)\s*\()")
# Mach-O, PE and XCOFF: jars carry them beside ELF files, at times under the same suffix.
OTHER_SYSTEMS = (
    b"\xcf\xfa\xed\xfe",
    b"\xce\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe",
    b"MZ",
    b"\x01\xf7",
    b"\x01\xdf",
)
X86 = ("x86_64", "i386", "x32")  # where a file that says nothing gets an executable stack
SHF_EXECINSTR = 4
RETURN_34 = {  # the instruction that sets the result to CUDA_ERROR_STUB_LIBRARY
    "x86_64": bytes.fromhex("b822000000"),
    "aarch64": bytes.fromhex("40048052"),
    "ppc64le": bytes.fromhex("22006038"),
}


def is_candidate(name: str, head: bytes) -> bool:
    """Whether the file is a binary, or by its name ought to be one."""
    if head.startswith((elf.MAGIC, ar.MAGIC, ar.THIN_MAGIC)):
        return True
    excused = head.startswith(OTHER_SYSTEMS) or LINKER_SCRIPT.match(head)
    return bool(LIBRARY_NAME.search(name)) and not excused


def read_binary(local: Path, name: str, beside: Callable[[str], Path | None]) -> Binary | None:
    """None for what is no host binary. `beside` finds the members of a thin archive."""
    with open_window(local) as window:
        head = window.head(HEAD)
        if head.startswith(elf.MAGIC):
            return _read_elf(window, name)
        if head.startswith((ar.MAGIC, ar.THIN_MAGIC)):
            return _read_archive(window, name, beside)
    if is_candidate(name, head):
        raise Unreadable("it has a library's name but no ELF header" if head else "it is empty")
    return None


def _read_archive(window: Window, name: str, beside: Callable[[str], Path | None]) -> Binary | None:
    objects = []
    for member, contents in ar.members(window, beside):
        try:
            if contents.head(4) == elf.MAGIC and (one := _read_elf(contents, f"{name}({member})")):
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


def _read_elf(window: Window, name: str) -> Binary | None:
    file = elf.Elf(window)
    if file.machine in ("cuda", "amdgpu") or file.type == elf.ET_CORE:
        return None
    if any(s.name in (".dynamic", ".text") and s.type == elf.SHT_NOBITS for s in file.sections):
        return None  # split debugging information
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
        or (interpreter and not soname and not LIBRARY_NAME.search(name))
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
        read_device_facts(file, exports, imports),
        interpreter=interpreter,
        soname=soname,
        needed=needed,
        rpath=rpath,
        runpath=runpath,
        no_default_folders=bool(flags & dynamic.DF_1_NODEFLIB),
        exec_stack=bool(stack.flags & elf.PF_X) if stack else file.machine in X86,
        stub_driver=soname == "libcuda.so.1" and _is_stub(file, exports),
        exports=exports,
        imports=imports,
        versions=table.versions,
        version_needs=table.version_needs,
    )


def _is_stub(file: elf.Elf, exports: tuple[Symbol, ...]) -> bool:
    """Each function of the stub only returns 34. A real driver is tens of megabytes long."""
    instruction = RETURN_34.get(file.machine)
    if not instruction or file.window.size > 1 << 20:
        return False
    return 2 * file.window.head(1 << 20).count(instruction) >= max(len(exports), 1)
