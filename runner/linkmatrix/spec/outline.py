"""The top level of matrix.yaml. Entries that may hold `${name}` are left for their own models."""

from typing import Any, Literal

from pydantic import Field, model_validator

from linkmatrix.spec.fields import Many, Name, OneOrMore, Text, Words
from linkmatrix.spec.model import Entry, Profile


class AxisOutline(Entry):
    values: OneOrMore[str]
    when: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_values(cls, value: object) -> object:
        return value if isinstance(value, dict) else {"values": value}


class GridOutline(Entry):
    axes: dict[str, AxisOutline] = Field(default_factory=dict)
    exclude: Many[dict[str, str]] = ()
    include: Many[dict[str, str]] = ()

    @model_validator(mode="before")
    @classmethod
    def _allow_empty_sections(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        return {
            key: section
            for key, section in value.items()
            if section != "" or key not in cls.model_fields
        }


class Outline(GridOutline):
    version: Literal["1"]
    matrices: dict[Name, GridOutline] = Field(default_factory=dict)
    labels: Words = ()
    profiles: dict[Name, Profile] = Field(default_factory=dict)
    images: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    builds: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    checks: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    tests: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    known_failures: Many[dict[str, Any]] = ()
