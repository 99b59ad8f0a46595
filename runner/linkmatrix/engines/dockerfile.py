"""The images that a Dockerfile starts from."""

import re
from collections.abc import Mapping

from linkmatrix.engines.task import ImageFailed, Recipe

FROM = re.compile(r"^([ \t]*FROM[ \t]+(?:--\S+[ \t]+)*)(\S+)(?:[ \t]+AS[ \t]+(\S+))?", re.I | re.M)
ARG = re.compile(r"^[ \t]*ARG[ \t]+(\w+)(?:=(\S*))?", re.I | re.M)
VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})")


def read(recipe: Recipe) -> str:
    """The recipe's Dockerfile, starting from the recipe's base."""
    assert recipe.context
    text = (recipe.context / "Dockerfile").read_text(encoding="utf-8-sig", errors="replace")
    if unread := undeclared(text, recipe.args):
        # Docker only warns, and every variant of the image would be the same one.
        raise ImageFailed(f"the Dockerfile has no ARG {unread[0]}, which `args` sets")
    return with_base(text, recipe.base.id) if recipe.base else text


def with_base(text: str, base: str) -> str:
    """Put `base` in the first FROM, and in any later one that names the same image."""
    first = FROM.search(text)

    def replace(line: re.Match[str]) -> str:
        if first and line[2] == first[2]:
            return line[1] + base + text[line.end(2) : line.end()]
        return line[0]

    return FROM.sub(replace, text)


def base_references(text: str, args: Mapping[str, str]) -> list[str]:
    """What each FROM names, but for earlier stages and `scratch`."""
    lines = list(FROM.finditer(text))
    preamble = text[: lines[0].start()] if lines else ""
    known = {name: args.get(name, value.strip("\"'")) for name, value in ARG.findall(preamble)}
    stages, references = {"scratch"}, []
    for line in lines:
        name = VARIABLE.sub(lambda use: known.get(use[1] or use[2]) or use[3] or "", line[2])
        if name.lower() not in stages:
            references.append(name)
        stages.add((line[3] or "scratch").lower())
    return references


def undeclared(text: str, args: Mapping[str, str]) -> list[str]:
    """The args that nothing in the Dockerfile could read."""
    lines = re.findall(r"^[ \t]*ARG[ \t]+(.*)", text.replace("\\\n", " "), re.I | re.M)
    declared = {word.partition("=")[0] for line in lines for word in line.split()}
    return sorted(set(args) - declared)
