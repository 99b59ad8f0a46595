"""What a check asks of its binaries: the keys of a matrix's check, and of a `--policy` file.

The rules' ids, and the policy with no key set. A check with no policy needs no pydantic.
"""

import re
from types import SimpleNamespace
from typing import Annotated, Literal, TypeVar, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from linkmatrix.linkcheck.library_names import library_glob
from linkmatrix.user_input import expand_home, split_items, words

ALWAYS_ON = (
    "unreadable",
    "no-match",
    "unresolved-library",
    "undefined-symbol",
    "stub-in-rpath",
    "bad-rpath",
    "exec-stack",
    "device-link-missing",
    "sycl-unresolved-import",
    "cudart-mixed",
    "duplicate-kernel",
)
# A rule that a key switches on is named for the key, with dashes.
RULE_KEYS = (
    "resolves_from",
    "loaded_by",
    "forbid_needed",
    "require_needed",
    "require_exports",
    "allow_exports",
    "cudart",
    "cuarch",
    "runs_on",
    "max_versions",
    "fully_static",
)
UNSET: dict[str, object] = {
    "files": (),
    "provided": (),
    "library_path": (),
    "resolves_from": {},
    "loaded_by": (),
    "forbid_needed": (),
    "require_needed": (),
    "require_exports": (),
    "allow_exports": None,
    "cudart": None,
    "cuarch": (),
    "runs_on": (),
    "max_versions": {},
    "fully_static": False,
    "ignore": (),
    "pytest": None,
}
NO_POLICY = cast("Policy", SimpleNamespace(**UNSET))


def asks_for(policy: "Policy", rule: str) -> bool:
    """Whether the rule is always on, or its key is set."""
    key = rule.replace("-", "_")
    return rule in ALWAYS_ON or getattr(policy, key) != UNSET[key]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _shaped(pattern: str, wanted: str) -> AfterValidator:
    def validate(text: str) -> str:
        folded = text.strip().lower()
        if not re.fullmatch(pattern, folded, re.ASCII):
            raise ValueError(f"{text!r} is not {wanted}")
        return folded

    return AfterValidator(validate)


def _rule_id(text: str) -> str:
    rules = [*ALWAYS_ON, *(key.replace("_", "-") for key in RULE_KEYS)]
    rule = text.strip().lower().replace("_", "-")
    if rule not in rules:
        raise ValueError(f"{text!r} is not a rule; the rules are {', '.join(sorted(rules))}")
    if rule == "no-match":
        raise ValueError("no-match cannot be ignored: a check never passes empty")
    return rule


def _stripped(value: object) -> object:
    return value.strip() if isinstance(value, str) else value


def _symbol_globs(value: object) -> object:
    """Split as it stands, `api_ *` or `char *` would match every symbol."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and "*" in words(item) and item.strip() != "*":
            raise ValueError(f"in {item!r}, the * stands alone and would match every symbol")
    return split_items(value)


def _symbol(glob: str) -> str:
    if "::" in glob or glob.endswith(")"):
        raise ValueError(
            f"{glob!r} is not a symbol as the linker spells it; write core for core(), and C++ "
            "mangled, such as _ZN4core* for core::*"
        )
    return glob


def _one_for_each_word(value: object) -> object:
    """`{"liba, libb": lib}` holds for each of the two."""
    if not isinstance(value, dict):
        return value
    entries, seen = {}, set()
    for key, entry in value.items():
        for word in words(key) or [""]:
            if word.lower() in seen:
                raise ValueError(f"{word} is given twice")
            seen.add(word.lower())
            entries[word] = entry
    return entries


def _family(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w.+-]*", text):
        raise ValueError(f"{text!r} is not a family of symbol versions, such as GLIBC")
    return text.rstrip("_")


def _provided(value: object) -> object:
    """One entry for each library that an item names."""
    items = split_items(value)
    if not isinstance(items, list):
        return items
    entries = []
    for item in items:
        if isinstance(item, dict) and isinstance(item.get("library"), str):
            entries += [{**item, "library": name} for name in words(item["library"]) or [""]]
        else:
            entries.append(item)
    return entries


T = TypeVar("T")
Several = Annotated[tuple[T, ...], BeforeValidator(_listed)]
Words = Annotated[tuple[T, ...], BeforeValidator(split_items)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$"), BeforeValidator(_stripped)]
Location = Annotated[Text, AfterValidator(expand_home)]
Library = Annotated[Text, AfterValidator(library_glob)]
Symbol = Annotated[Text, AfterValidator(_symbol)]
Symbols = Annotated[tuple[Symbol, ...], BeforeValidator(_symbol_globs)]
Family = Annotated[Text, AfterValidator(_family)]
Architecture = Annotated[
    str, _shaped(r"(sm|compute)_[1-9]\d{1,2}[af]?", "an architecture such as sm_90 or compute_80")
]
Gpu = Annotated[str, _shaped(r"sm_[1-9]\d{1,2}", "a GPU such as sm_90 (with no a or f)")]
CudaVersion = Annotated[str, _shaped(r"\d{1,3}\.\d{1,3}", "a CUDA version such as 13.0")]
Version = Annotated[str, _shaped(r"\d{1,9}(\.\d{1,9})*", "a version such as 2.28")]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Provided(_Frozen):
    """A library that the target machine supplies, and globs of the symbols that it defines."""

    library: Library
    symbols: Symbols = ()

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"library": value} if isinstance(value, str) else value


class Target(_Frozen):
    """A machine to run on: its GPU, and the newest CUDA that its driver knows."""

    gpu: Gpu
    driver_cuda: CudaVersion


class Ignore(_Frozen):
    """Excuses a rule's findings on the files that match a glob."""

    rule: Annotated[str, AfterValidator(_rule_id)]
    file: Text = "**"
    reason: Text


class Policy(_Frozen):
    files: Several[Text] = ()
    provided: Annotated[tuple[Provided, ...], BeforeValidator(_provided)] = ()
    library_path: Several[Location] = ()
    resolves_from: Annotated[dict[Library, Location], BeforeValidator(_one_for_each_word)] = {}
    loaded_by: Several[Location] = ()
    forbid_needed: Words[Library] = ()
    require_needed: Words[Library] = ()
    require_exports: Symbols = ()
    allow_exports: Symbols | None = None  # an empty list allows no export at all
    cudart: Literal["static", "shared", "none"] | None = None
    cuarch: Words[Architecture] = ()
    runs_on: Several[Target] = ()
    max_versions: Annotated[dict[Family, Version], BeforeValidator(_one_for_each_word)] = {}
    fully_static: bool = False
    ignore: Several[Ignore] = ()
    pytest: Location | None = None
