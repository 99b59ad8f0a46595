"""What all commands print with."""

import json
import sys

from linkmatrix.text import plain


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def say(words: str) -> None:
    """A heading among the progress lines."""
    print(f"== {plain(words)}", file=sys.stderr)
