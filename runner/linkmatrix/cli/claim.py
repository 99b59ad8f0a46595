"""Which reports folder a command line is about, even if the line is then refused."""

import argparse
from collections.abc import Container, Sequence
from itertools import takewhile
from pathlib import Path

DEFAULT_REPORTS = Path("reports")

_WRITE_REPORTS = ("run", "backport", "bisect", "reproduce", "report")


def reports_to_claim(words: Sequence[str], commands: Container[str]) -> str | None:
    """The folder as it was typed. None for a command line that was not to write reports."""
    if not words or words[0] == "--version":
        return None
    command = words[0]
    if command.startswith("-"):  # options that were put before the command
        command = next((word for word in words if word in commands), "")
    options = set(takewhile(lambda word: word != "--", words))
    if command not in _WRITE_REPORTS or options & {"-h", "--help"}:
        return None
    if command == "backport" and "--commits-only" in options:
        return None
    # This parser refuses nothing. It also knows the likeliest slip, `--report`.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--reports", "--report", nargs="?", const=DEFAULT_REPORTS)
    parser.set_defaults(reports=DEFAULT_REPORTS)
    return str(parser.parse_known_args(words)[0].reports)
