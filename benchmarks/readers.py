"""The peers of the link checks: `lddtree`, `readelf` and `cuobjdump`, on all cores."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from benchmarks.race import Trial, require

ELF, ARCHIVE = b"\x7fELF", b"!<ar"
# No more than the checks read: headers, needs and run paths, symbols and their versions.
READELF = ["readelf", "--wide", "--file-header", "--program-headers", "--dynamic", "--version-info"]
DEVICE_CODE = r"(ELF|PTX) file +\d+:|does not contain device code|No (ELF|PTX) file found"


def binaries_under(*folders: Path) -> list[Path]:
    """Found with no help from linkmatrix, and before the peers' clock starts."""
    files = (path for folder in folders for path in sorted(folder.rglob("*")))
    plain = (path for path in files if path.is_file() and not path.is_symlink())
    return [path for path in plain if _magic(path) in (ELF, ARCHIVE)]


def read_all(root: Path, files: Sequence[Path], cores: int, folder: Path, *, each: bool) -> Trial:
    """With `each`, a process for each tool and file; else as few as the tools allow."""
    elves = [file for file in files if _magic(file) == ELF]
    archives = [file for file in files if _magic(file) == ARCHIVE]

    def batches(group: list[Path]) -> list[list[Path]]:
        count = len(group) if each else min(cores, len(group))
        return [group[start::count] for start in range(count)]

    lddtree = ["lddtree", "--no-auto-root", "--root", str(root)]
    cuobjdump = [str(root / "usr/local/cuda/bin/cuobjdump"), "--list-elf", "--list-ptx"]
    calls = [
        *(([*READELF, "--syms"], batch) for batch in batches(archives)),
        *((lddtree, batch) for batch in batches(elves)),
        *(([*READELF, "--dyn-syms"], batch) for batch in batches(elves)),
        *((cuobjdump, [file]) for file in files),  # it takes only one
    ]
    lines = [
        # cuobjdump fails on a file with no device code, so its words are judged, not its status.
        f"{shlex.join([*tool, *map(str, batch)])} >{number} 2>&1{' || true' * (tool is cuobjdump)}"
        for number, (tool, batch) in enumerate(calls)
    ]
    (folder / "calls").write_text("\n".join(lines), encoding="utf-8")

    def verify(_: str) -> None:
        for number, (tool, batch) in enumerate(calls):
            said = (folder / str(number)).read_text(errors="replace")
            if tool is cuobjdump:
                read = bool(re.search(DEVICE_CODE, said))
            elif tool is lddtree:
                read = all(f"{file} (interpreter =>" in said for file in batch)
            else:
                named = all(f"File: {file}" in said for file in batch if batch[1:])
                read = named and said.count("ELF Header:") >= len(batch)
            require(read, f"{tool[0]} did not read {batch[0]}: {said[:300]}")

    xargs = ["xargs", "--arg-file=calls", "--delimiter=\n", "--max-args=1", f"--max-procs={cores}"]
    return Trial([*xargs, "sh", "-c"], verify)


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)
