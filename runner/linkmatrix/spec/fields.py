"""The kinds of value that the keys of matrix.yaml take."""

import re
from pathlib import PurePosixPath
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from linkmatrix.spec.names import is_reserved

T = TypeVar("T")

_NUMBER = r"[0-9]{1,15}(?:\.[0-9]+)?"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _as_list(value: object) -> object:
    return [value] if value and isinstance(value, str | dict) else value


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = value.lower().replace(" ", "")
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if re.fullmatch(f"(?:{_NUMBER}[smhd])+", text):
        return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(f"({_NUMBER})(.)", text))
    raise ValueError(f"{value!r} is not a time; write seconds, or 90s, 30m, 1h30m")


def _bytes(value: object) -> object:
    if not isinstance(value, str):
        return value
    found = re.fullmatch(f"({_NUMBER}) ?(?:([kmgt])i?)?b?", value.lower())
    if not found:
        raise ValueError(f"{value!r} is not a size; write 512m or 4g")
    size = int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))
    if size < 2**20:
        raise ValueError(f"{value!r} is {size} bytes; give a unit, as in 512m or 4g")
    return size


def _fraction(value: object) -> object:
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"([0-9]*\.?[0-9]+) ?(%?)", value)
    if not found:
        raise ValueError(f"{value!r} is not a fraction; write 0.1 or 10%")
    if not found[2] and float(found[1]) >= 1:
        # Whoever writes 5 means 5%, and would never hear of a regression under 500%.
        raise ValueError(f"{value!r} would be {float(value):.0%}; write it with a % sign")
    return float(found[1]) / (100 if found[2] else 1)


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", text):
        raise ValueError(f"{text!r} cannot be a name; use up to 100 letters, digits, _, . and -")
    return text


def _identifier(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError(f"{text!r} cannot name a variable; use letters, digits and _")
    return text


def _settable(name: str) -> str:
    if is_reserved(name):
        raise ValueError(f"env cannot set {name}; where a command needs it, export it in run")
    return name


def _sha256(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise ValueError(f"{text!r} is not 64 hexadecimal digits")
    return text.lower()


def _inside_results(glob: str) -> str:
    path = PurePosixPath(glob)
    if path.is_absolute() or ".." in path.parts or glob.startswith("$RESULTS"):
        raise ValueError(f"{glob!r} must be relative to $RESULTS, as in '*.xml'")
    return glob


def _regular_expression(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groupindex
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from error
    if "value" not in groups:
        raise ValueError("the pattern needs a group named value, as in (?P<value>[0-9.]+)")
    return pattern


Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
OneOrMore = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(_as_list)]
Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, AfterValidator(_name)]
Identifier = Annotated[str, AfterValidator(_identifier)]
EnvName = Annotated[Identifier, AfterValidator(_settable)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(_seconds)]
Bytes = Annotated[int, BeforeValidator(_bytes)]
Cores = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Fraction = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_fraction)]
Sha256 = Annotated[str, AfterValidator(_sha256)]
ResultsGlob = Annotated[Text, AfterValidator(_inside_results)]
MetricPattern = Annotated[str, AfterValidator(_regular_expression)]
