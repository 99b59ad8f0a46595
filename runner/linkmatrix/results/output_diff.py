"""What reading a build's output on both sides showed. A report alone could not tell it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class TypeOutcome(StrEnum):
    COMPARED = "compared"
    UNDESCRIBED = "undescribed"  # base's debug information gives no export a type
    STRIPPED = "stripped"  # base's does, and head's does not
    NO_TOOL = "no-tool"
    NO_OUTPUT = "no-output"  # the store did not hold both sides
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class TypeCheck:
    """The types of one library. The lines are for people to read."""

    file: str  # on head
    outcome: TypeOutcome
    broken: tuple[str, ...] = ()  # what changed in the types that the headers expose
    doubtful: tuple[str, ...] = ()  # what changed, and may or may not be in use
    untyped: tuple[str, ...] = ()  # exports in the headers that one side gives no type
    # Changed headers, if only the types that exports lead to could be read.
    unread_headers: tuple[str, ...] = ()
    error: str = ""
    has_modules: bool = False  # of Fortran, which libabigail does not read

    @property
    def is_missing(self) -> bool:
        """Whether there were types to compare, and they were not compared."""
        return self.outcome not in (TypeOutcome.COMPARED, TypeOutcome.UNDESCRIBED)


@dataclass(frozen=True, slots=True)
class InterfaceCheck:
    """A static library or a Fortran module whose bytes differ."""

    file: str  # on head
    kind: Literal["archive", "module"]
    broken: tuple[str, ...] = ()
    doubtful: tuple[str, ...] = ()
    error: str = ""  # why it was not compared


@dataclass(frozen=True, slots=True)
class Resources:
    """What one thread of a kernel takes. Spilled registers lie on the stack."""

    registers: int
    stack: int  # bytes
    local: int  # bytes


@dataclass(frozen=True, slots=True)
class KernelChange:
    file: str  # on head
    name: str
    architecture: str
    base: Resources | None  # None for a new kernel
    head: Resources | None  # None for one that is gone


@dataclass(frozen=True, slots=True)
class UnreadKernels:
    file: str
    error: str


@dataclass(frozen=True, slots=True)
class WeakExports:
    """What the headers say of the weak C++ exports that only one side has."""

    file: str  # on head
    needed: tuple[str, ...] = ()  # by programs
    unneeded: tuple[str, ...] = ()  # a program that uses one has its own copy


@dataclass(frozen=True, slots=True)
class OutputDiff:
    base_output: str  # its digest
    types: tuple[TypeCheck, ...] = ()
    kernels: tuple[KernelChange, ...] = ()
    unread_kernels: tuple[UnreadKernels, ...] = ()
    weak_exports: tuple[WeakExports, ...] = ()
    interfaces: tuple[InterfaceCheck, ...] = ()
