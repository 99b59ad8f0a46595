"""The name of a symbol version, such as GLIBC_2.28, split so that two can be compared."""

import re
from typing import NamedTuple

_OF_A_FAMILY = re.compile(r"(.+?)_(\d{1,9}(?:[._]\d{1,9})*)", re.ASCII)
_ENDS_IN_A_NUMBER = re.compile(r"(.*?)(\d+(?:\.\d+)*)")


class SymbolVersion(NamedTuple):
    prefix: str  # all before the number; only versions with the same prefix compare
    number: str = ""  # with dots: 1.1.0 for OPENSSL_1_1_0
    family: str | None = None  # as `max_versions` names it; V2 and libcudart.so.12 have none


def parse_version(name: str) -> SymbolVersion:
    if match := _OF_A_FAMILY.fullmatch(name):
        return SymbolVersion(f"{match[1]}_", match[2].replace("_", "."), match[1].upper())
    if match := _ENDS_IN_A_NUMBER.fullmatch(name):
        return SymbolVersion(match[1], match[2])
    return SymbolVersion(name)


def rank(number: str) -> list[int]:
    return [int(part) for part in number.split(".") if part]
