"""Leaves out of a comparison what gcov and LLVM add to a build that measures coverage."""

import re
from dataclasses import replace

from linkmatrix.results.model import JobResult, Library

_PROFILE_EXPORT = re.compile(
    r"__gcov|__llvm_(profile|gcov|prf|orderfile)|__(start|stop)___llvm_|__prof[cdn]|__covrec_"
    r"|llvm_gcda_|lprof[A-Z]|(mangle_path|reset_fn_list|writeout_fn_list)(@|$)"
)
_C_LIBRARY = re.compile(r"(libc|libpthread|ld-linux[\w-]*|ld64)\.so\.\d")
_PROFILE_FILES = (".gcno", ".gcda", ".profraw")


def own_libraries(job: JobResult) -> list[Library]:
    if not job.instrumented:
        return list(job.libraries)
    return [_without_profile_exports(library) for library in job.libraries]


def own_files(job: JobResult) -> list[str]:
    files = job.files or ()
    return [file for file in files if not (job.instrumented and file.endswith(_PROFILE_FILES))]


def without_profile_needs(library: Library) -> Library:
    versions = [each for each in library.needed_versions if each not in library.profile_versions]
    needed = [each for each in library.needed if not _C_LIBRARY.fullmatch(each)]
    return replace(library, needed=tuple(needed), needed_versions=tuple(versions))


def _without_profile_exports(library: Library) -> Library:
    exports = [each for each in library.exports if not _PROFILE_EXPORT.match(each)]
    return replace(library, exports=tuple(exports))
