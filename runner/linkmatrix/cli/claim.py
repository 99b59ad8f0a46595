"""Which reports folder a command line is about, even if the line is then refused."""

import argparse
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path

DEFAULT_REPORTS = Path("reports")

_WRITE_REPORTS = ("run", "backport", "bisect", "reproduce", "report")


def reports_to_claim(words: Sequence[str], commands: Collection[str]) -> str | None:
    """The folder as it was typed. None for a command line that was not to write reports."""
    if not words or words[0] == "--version":
        return None
    command = _command_meant(words, commands)
    options = set(takewhile(lambda word: word != "--", words))
    if command not in _WRITE_REPORTS or options & {"-h", "--help"}:
        return None
    if command == "backport" and "--commits-only" in options:
        return None
    slips = {word.partition("=")[0] for word in options if _is_meant_for_reports(word, command)}
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)  # it refuses nothing
    parser.add_argument("--reports", nargs="?", const=DEFAULT_REPORTS)
    for slip in slips - {"--reports"}:
        parser.add_argument(slip, dest="slip", nargs="?")
    parser.set_defaults(slip=None)
    given = parser.parse_known_args(words)[0]
    if given.reports is not None:
        return str(given.reports)
    return str(given.slip or DEFAULT_REPORTS)


def _command_meant(words: Sequence[str], commands: Collection[str]) -> str:
    # Options may have been put before the command.
    candidates = words if words[0].startswith("-") else words[:1]
    for word in candidates:
        if word in commands:
            return word
    for word in candidates:
        if not word.startswith("-") and (close := get_close_matches(word.lower(), commands, n=1)):
            return close[0]
    return ""


def _is_meant_for_reports(word: str, command: str) -> bool:
    name = word.partition("=")[0].removeprefix("--").lower()
    if not word.startswith("--") or name == "repo":
        return False
    if name.startswith("repor"):
        return True
    if name == "rep":
        return command not in ("backport", "bisect")  # these have --repo
    return get_close_matches(name, ["reports", "repo"], n=1, cutoff=0.8) == ["reports"]
