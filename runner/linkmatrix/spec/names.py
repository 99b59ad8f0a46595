"""How names in a matrix appear in a job's environment, and which are not the matrix's to set."""

import re

_SET_BY_THE_RUNNER = {
    *("HOME", "JOBS", "OUT", "PATH", "RESULTS", "SOURCE_DATE_EPOCH", "SRC"),
    "LINKMATRIX_INCREMENTAL",
}
# bash acts on these before the script begins, or replaces their values with its own.
_BASH = {
    *("_", "BASH", "BASHOPTS", "BASHPID", "CDPATH", "EUID", "GROUPS", "IFS", "LINENO", "OLDPWD"),
    *("OPTERR", "OPTIND", "PPID", "PS4", "PWD", "RANDOM", "SECONDS", "SHELLOPTS", "SHLVL", "UID"),
}
_INJECT_CODE = {"LD_AUDIT", "LD_PRELOAD"}


def environment_name(name: str) -> str:
    """The upper-case form of the name of a variable, a job or a cache."""
    return re.sub(r"[^A-Z0-9]", "_", name.upper())


def is_reserved(name: str) -> bool:
    return (
        name in _SET_BY_THE_RUNNER
        or name in _BASH
        or name in _INJECT_CODE
        or name.startswith(("OUT_", "BASH_"))
    )
