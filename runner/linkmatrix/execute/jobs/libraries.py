"""The files and shared libraries of a build's output, recorded so that runs can be compared."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from linkmatrix.execute.cache import libraries_key
from linkmatrix.linkcheck.binary.model import Binary
from linkmatrix.linkcheck.binary.reader import text
from linkmatrix.linkcheck.binary.symbols import Symbol
from linkmatrix.linkcheck.loader.inventory import read_binaries
from linkmatrix.results.model import Library, Variable
from linkmatrix.store import tree
from linkmatrix.store.store import Store, key_of

# What libgcov and LLVM's profile runtime take from the C library.
_PROFILE_CALLS = """
    __ctype_b_loc __cxa_atexit __cxa_finalize __errno_location __fprintf_chk __fread_chk
    __isoc23_strtol __memcpy_chk __pthread_key_create __snprintf_chk __sprintf_chk __stack_chk_fail
    __stack_chk_guard __strcpy_chk __tls_get_addr __vfprintf_chk abort access atexit atoi calloc
    close execv execve execvp exit fclose fcntl fcntl64 fdopen fflush fileno fopen fopen64 fork
    fprintf fputc fputs fread free fseek ftell ftruncate fwrite getenv getpagesize getpid madvise
    malloc memcpy memmove memset mkdir mmap munmap open open64 prctl pthread_mutex_init
    pthread_mutex_lock pthread_mutex_unlock realloc setbuf setenv snprintf sprintf stderr strcat
    strchr strcmp strcpy strdup strerror strlen strncpy strrchr strtol uname vfprintf
"""
_LIBRARIES = TypeAdapter(tuple[Library, ...])


def libraries_in(folder: Path, digest: str, store: Store) -> tuple[Library, ...]:
    if folder != store.tree(digest):
        store.put_record(_folder_key(digest), {"folder": str(folder)})
    key = libraries_key(digest)
    if known := store.get_record(key):
        return _LIBRARIES.validate_python(known["libraries"])
    digests = {reported_name(entry.path): entry.content for entry in store.listing(folder)}
    libraries = tuple(_read(folder, digests))
    store.put_record(key, {"libraries": list(map(asdict, libraries))})
    return libraries


def files_in(folder: Path) -> tuple[str, ...]:
    """Files and links. A link to a part of the output that is missing counts as missing."""
    return tuple(
        reported_name(path)
        for path, item in tree.walk(folder)
        if not item.is_dir(follow_symlinks=False) and not _dangles(folder, path, item)
    )


def find_output(digest: str, store: Store) -> Path | None:
    """The output with that digest, if the store still holds it."""
    if folder := store.verified_tree(digest):
        return folder
    record = store.get_record(_folder_key(digest))
    if record and store.holds(Path(record["folder"]), digest):
        return Path(record["folder"])
    return None


def reported_name(path: str) -> str:
    return text(os.fsencode(path))


def _folder_key(digest: str) -> str:
    """The host engine leaves an output where it was built, which its digest does not tell."""
    return key_of(["folder of the output", digest])


def _dangles(folder: Path, path: str, item: os.DirEntry[str]) -> bool:
    if not item.is_symlink():
        return False
    target = os.path.normpath(Path(path).parent / (folder / path).readlink())
    return not target.startswith(("/", "../")) and not os.path.lexists(folder / target)


def _read(folder: Path, digests: Mapping[str, str]) -> Iterator[Library]:
    for binary in sorted(read_binaries(folder).binaries, key=lambda binary: binary.file):
        if binary.kind == "library":
            # The linker adds a symbol for each version's name, which nothing can import.
            exports = {
                _as_nm_writes(symbol): symbol
                for symbol in binary.exports
                if symbol.name not in binary.versions
            }
            yield Library(
                file=binary.file,
                soname=binary.soname,
                needed=binary.needed,
                exports=tuple(sorted(exports)),
                needed_versions=tuple(sorted({need.version for need in binary.version_needs})),
                device_code=tuple(binary.device.device_code),
                variables=tuple(
                    Variable(name, symbol.type, symbol.size)
                    for name, symbol in sorted(exports.items())
                    if symbol.type != "function"
                ),
                digest=digests.get(binary.file, ""),
                debug_info=binary.debug_info and binary.file in digests,
                profile_versions=_profile_versions(binary),
                weak_cxx=tuple(name for name in sorted(exports) if exports[name].is_weak_cxx),
            )


def _profile_versions(binary: Binary) -> tuple[str, ...]:
    calls = set(_PROFILE_CALLS.split())
    shared = {symbol.version for symbol in binary.imports if symbol.name in calls}
    own = {symbol.version for symbol in binary.imports if symbol.name not in calls}
    return tuple(sorted(filter(None, shared - own)))


def _as_nm_writes(symbol: Symbol) -> str:
    if symbol.version is None:
        return symbol.name
    return f"{symbol.name}{'@@' if symbol.default else '@'}{symbol.version}"
