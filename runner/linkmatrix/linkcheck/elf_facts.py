"""The facts of one ELF file: an object, a program or a shared library."""

from linkmatrix.linkcheck import dynamic, elf
from linkmatrix.linkcheck.device import stub
from linkmatrix.linkcheck.device.facts import read_device_facts
from linkmatrix.linkcheck.facts import Binary
from linkmatrix.linkcheck.symtab import read_object_symbols
from linkmatrix.linkcheck.window import Unreadable, text

MAX_NAMES = 2000
X86 = ("x86_64", "i386", "x32")  # where a file that says nothing gets an executable stack
SHF_EXECINSTR = 4


def read_elf(file: elf.Elf, name: str, has_library_name: bool) -> Binary | None:
    if file.machine in ("cuda", "amdgpu"):
        return None
    if file.type == elf.ET_REL:
        return _read_object(file, name)
    if file.type not in (elf.ET_EXEC, elf.ET_DYN):
        raise Unreadable(f"the ELF type {file.type} is no program's, library's or object's")
    return _read_linked(file, name, has_library_name)


def _read_object(file: elf.Elf, name: str) -> Binary:
    if not any(file.section_names):
        raise Unreadable("the object has no sections, or they have no names")
    symbols = read_object_symbols(file)
    notes = file.sections_named(".note.GNU-stack")
    return Binary(
        name,
        "object",
        file.machine,
        read_device_facts(file),
        exec_stack=bool(notes[0].flags & SHF_EXECINSTR) if notes else file.machine in X86,
        symbols=symbols,
    )


def _read_linked(file: elf.Elf, name: str, has_library_name: bool) -> Binary:
    if not file.loadable:
        raise Unreadable("it has no loadable segment")
    # `contents` raises if the file was cut short. Linkers let segments share a page at most.
    if sum(file.contents(segment).size for segment in file.loadable) > 4 * file.window.size:
        raise Unreadable("its loadable segments overlap")
    table = dynamic.Dynamic(file)
    symbols = table.symbols()
    soname = next(reversed(table.strings(dynamic.SONAME)), None)
    flags = table.value(dynamic.FLAGS_1)
    interpreter = None
    if requested := file.segment(elf.PT_INTERP):
        interpreter = text(file.contents(requested).head(4096).partition(b"\0")[0])
    is_program = (
        file.type == elf.ET_EXEC
        or flags & dynamic.DF_1_PIE
        or (interpreter and not soname and not has_library_name)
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
        read_device_facts(file, symbols, soname, needed),
        interpreter=interpreter,
        soname=soname,
        needed=needed,
        rpath=rpath,
        runpath=runpath,
        no_default_folders=bool(flags & dynamic.DF_1_NODEFLIB),
        no_dlopen=bool(flags & dynamic.DF_1_NOOPEN),
        exec_stack=bool(stack.flags & elf.PF_X) if stack else file.machine in X86,
        stub_driver=soname == stub.DRIVER and stub.is_stub(file, symbols),
        symbols=symbols,
        versions=table.versions,
        version_needs=table.version_needs,
    )
