"""What a file's name promises. A file that breaks the promise must not be passed over."""

import re

from linkmatrix.linkcheck import ar, elf

SHARED_LIBRARY = re.compile(r"(^|/)(lib[^/]*\.so(\.\d+)+|[^/]*\.so)$")
LIBRARY = re.compile(rf"{SHARED_LIBRARY.pattern}|(^|/)lib[^/]*\.a$")
PROGRAM = re.compile(r"(^|/)s?bin/[^/.]+$")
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


def promises_binary(name: str) -> bool:
    return bool(LIBRARY.search(name) or PROGRAM.search(name))


def is_candidate(name: str, head: bytes) -> bool:
    """Whether the file is a binary, or by its name ought to be one."""
    if head.startswith((elf.MAGIC, ar.MAGIC, ar.THIN_MAGIC)):
        return True
    if not head:  # what a killed linker leaves, and a shell runs with status 0
        return promises_binary(name)
    excused = head.startswith(OTHER_SYSTEMS) or LINKER_SCRIPT.match(head)
    return bool(LIBRARY.search(name)) and not excused
