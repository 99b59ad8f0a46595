"""The faults that end a command with a message. A failed build is a result, never one of these."""


class LinkmatrixError(Exception):
    """An expected fault, whose text is all that the user needs."""

    exit_status: int


class InputError(LinkmatrixError):
    """A file, option or name that the user gave is wrong."""

    exit_status = 2


class InfrastructureError(LinkmatrixError):
    """The engine, the network or the machine is at fault."""

    exit_status = 3

    def __init__(self, cause: object, advice: str = "") -> None:
        super().__init__(f"{cause}. {advice}" if advice else cause)
        self.cause = str(cause)
        self.advice = advice


class Stopped(Exception):
    """The run was interrupted while this work was waiting or running."""
