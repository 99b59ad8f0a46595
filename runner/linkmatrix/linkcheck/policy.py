"""What a check asks of its binaries: the keys of a matrix's check, and of a `--policy` file."""

import re
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from linkmatrix.linkcheck.keys import ALWAYS_ON, RULE_KEYS


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _shaped(pattern: str, wanted: str) -> AfterValidator:
    def validate(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} is not {wanted}")
        return text

    return AfterValidator(validate)


def _rule_id(text: str) -> str:
    rules = [*ALWAYS_ON, *(key.replace("_", "-") for key in RULE_KEYS)]
    rule = text.replace("_", "-")
    if rule not in rules:
        raise ValueError(f"{text!r} is not a rule; the rules are {', '.join(sorted(rules))}")
    if rule == "no-match":
        raise ValueError("no-match cannot be ignored: a check never passes empty")
    return rule


T = TypeVar("T")
Several = Annotated[tuple[T, ...], BeforeValidator(_listed)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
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

    library: Text
    symbols: Several[Text] = ()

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
    provided: Several[Provided] = ()
    library_path: Several[Text] = ()
    resolves_from: dict[Text, Text] = {}
    loaded_by: Several[Text] = ()
    forbid_needed: Several[Text] = ()
    require_needed: Several[Text] = ()
    require_exports: Several[Text] = ()
    allow_exports: Several[Text] | None = None  # an empty list allows no export at all
    cudart: Literal["static", "shared", "none"] | None = None
    cuarch: Several[Architecture] = ()
    runs_on: Several[Target] = ()
    max_versions: dict[Text, Version] = {}
    fully_static: bool = False
    ignore: Several[Ignore] = ()
    pytest: Text | None = None
