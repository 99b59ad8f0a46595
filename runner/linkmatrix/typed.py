"""Lists and paths as people type them, in a matrix, a policy, a hosts file or an option."""

import os.path
import re

# What YAML takes for no value or for a flag. Every value is read as text, so these arrive as words.
YAML_WORDS = frozenset({"~", "null", "none", "true", "false", "yes", "no"})

# A glob's [1,2] and a shell's {a,b} stay in one piece.
_WORD = re.compile(r"(?:\[[^\[\]\s]*\]|\{[^{}\s]*\}|[^\s,;])+")


def words(text: str) -> list[str]:
    """The items of a list that was typed as one text, parted by commas, semicolons or spaces."""
    return _WORD.findall(text)


def split_items(value: object) -> object:
    """A list, or a lone item, with each text split into its words.

    A text with no word becomes an empty item, so that it is refused and does not vanish.
    """
    if isinstance(value, str | dict):
        value = [value]
    if not isinstance(value, list | tuple):
        return value
    items: list[object] = []
    for item in value:
        if isinstance(item, str):
            items.extend(words(item) or [""])
        else:
            items.append(item)
    return items


def expand_home(path: str) -> str:
    if path == "~":
        raise ValueError("~ alone is YAML's null, or the home folder; leave it out, or write ~/")
    return os.path.expanduser(path)  # noqa: PTH111 - Path would take a slash out of a URL
