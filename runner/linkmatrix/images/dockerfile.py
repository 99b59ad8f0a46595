"""The images that a Dockerfile starts from."""

import re
from collections.abc import Iterator, Mapping, Sequence

from linkmatrix.images.model import ImageFailed, Recipe

FROM = re.compile(
    r"^(?<!\\\n)([ \t]*FROM[ \t]+(?:--\S+[ \t]+)*)(\S+)(?:[ \t]+AS[ \t]+(\S+))?", re.I | re.M
)
REST_OF_LINE = re.compile(r"(?:.*\\\n)*.*")
ARG = re.compile(r"^[ \t]*ARG[ \t]+(.*)", re.I | re.M)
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


def refs(recipe: Recipe) -> list[str]:
    """The images that the recipe starts from, besides its base."""
    named = base_references(read(recipe), recipe.args) if recipe.context else []
    return [name for name in dict.fromkeys(named) if not recipe.base or name != recipe.base.id]


def for_build(recipe: Recipe, first_lines: Sequence[str]) -> str:
    """The Dockerfile with the recipe's references, and `first_lines` after each FROM of one."""
    text = read(recipe)
    for line, name in reversed(list(_from_images(text, recipe.args))):
        rest = REST_OF_LINE.match(text, line.end(2))
        assert rest
        image = recipe.references[name].id if name in recipe.references else line[2]
        head = text[: line.start(2)] + image + rest[0]
        text = "\n".join([head, *first_lines]) + text[rest.end() :]
    return text


def base_references(text: str, args: Mapping[str, str]) -> list[str]:
    """What each FROM names, but for earlier stages and `scratch`."""
    return [name for _, name in _from_images(text, args)]


def _from_images(text: str, args: Mapping[str, str]) -> Iterator[tuple[re.Match[str], str]]:
    lines = list(FROM.finditer(text))
    preamble = text[: lines[0].start()] if lines else ""
    known: dict[str, str] = {}
    for name, default in _arguments(preamble):
        known[name] = args.get(name, _expanded(default, known))
    stages = {"scratch"}
    for line in lines:
        name = _expanded(line[2], known)
        if name.lower() not in stages:
            yield line, name
        stages.add((line[3] or "scratch").lower())


def undeclared(text: str, args: Mapping[str, str]) -> list[str]:
    """The args that nothing in the Dockerfile could read."""
    return sorted(set(args) - {name for name, _ in _arguments(text)})


def _arguments(text: str) -> Iterator[tuple[str, str]]:
    """Each with its default."""
    for line in ARG.findall(text.replace("\\\n", " ")):
        for word in line.split():
            name, _, default = word.partition("=")
            yield name, default


def _expanded(word: str, known: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda use: known.get(use[1] or use[2]) or use[3] or "", word.strip("\"'"))
