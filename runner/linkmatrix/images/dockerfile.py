"""The images that a Dockerfile starts from, and the Dockerfile as a builder gets it.

Only the names of images are edited. BuildKit's named contexts could do without that, but
Docker 20.10 and Podman's socket have none.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from linkmatrix.dependencies import closure
from linkmatrix.images.instructions import Instruction, directives, instructions
from linkmatrix.images.model import Image, ImageFailed, Recipe
from linkmatrix.images.platforms import architecture, native_platform, platform_arguments
from linkmatrix.text import unknown

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?:(:?)([-+])([^${}]*))?\})")
_TAKES_FROM = re.compile(r"--(?:mount=(?:.*,)?)?from=([^,]+)", re.I)
_READ_BY_BUILDKIT = re.compile(r"BUILDKIT_\w+|SOURCE_DATE_EPOCH")
_BY_PLATFORM = re.compile(r"\$\{?(TARGET|BUILD)(PLATFORM|OS|ARCH|VARIANT)\b")


@dataclass(frozen=True)
class Stage:
    line: Instruction  # its FROM
    written: str  # what it starts from
    start: str  # the same, with the arguments filled in
    platform: str
    name: str | None
    earlier: int | None  # the stage that it starts from
    takes_from: list[str] = field(default_factory=list)  # by COPY --from and RUN --mount


class Dockerfile:
    def __init__(self, recipe: Recipe) -> None:
        assert recipe.context
        self._recipe = recipe
        file = recipe.context / recipe.dockerfile
        self._lines = file.read_text("utf-8-sig", "surrogateescape").split("\n")
        self._instructions = list(instructions(self._lines))
        self._stages = _stages(self._instructions, recipe)
        self._check_args()
        self._used = self._used_stages()

    @property
    def needs_builtin_heredocs(self) -> bool:
        has_any = any(instruction.has_heredoc for instruction in self._instructions)
        return has_any and "syntax" not in directives(self._lines)

    def starts(self) -> list[str | Image]:
        """For each stage that starts from an image: the recipe's base, or else the name.

        Then the images that files are taken from.
        """
        return [*map(self._start, self._from_images()), *self._copied_images()]

    def refs(self) -> list[str]:
        """The images to pull. The builder pulls those of another CPU itself: an engine has one
        image of a name, and that one must stay its own CPU's."""
        names = []
        for stage in self._from_images():
            is_plain = isinstance(self._start(stage), str) and re.fullmatch("[^$]+", stage.start)
            if is_plain and self._is_native(stage):
                names.append(stage.start)
        return list(dict.fromkeys([*names, *self._copied_images()]))

    def for_build(self, first_lines: Sequence[str], name: Callable[[Image, str], str]) -> str:
        """With `first_lines` after each FROM of an image.

        `name` says what the builder calls an image, which is wanted for that platform.
        """
        lines = list(self._lines)
        for ref in self._copied_images():
            if image := self._recipe.references.get(ref):
                use = re.compile(rf"""(from=["']?){re.escape(ref)}(?=["'\s,]|$)""", re.I)
                called = name(image, native_platform(self._recipe.cpu))
                lines = [use.sub(rf"\g<1>{called}", line) for line in lines]
        for stage in reversed(self._from_images()):
            start, words = self._start(stage), list(stage.line.words)
            if isinstance(start, str) and self._is_native(stage):
                start = self._recipe.references.get(start, start)
            if isinstance(start, Image):
                words[words.index(stage.written)] = name(start, stage.platform)
            span = stage.line.lines
            lines[span.start : span.stop] = [" ".join(["FROM", *words]), *first_lines]
        return "\n".join(lines)

    def _start(self, stage: Stage) -> str | Image:
        """The base replaces the first FROM, and any later one that is written alike."""
        if self._recipe.base and stage.written == self._stages[0].written:
            return self._recipe.base
        return stage.start

    def _is_native(self, stage: Stage) -> bool:
        return architecture(stage.platform) == architecture(native_platform(self._recipe.cpu))

    def _from_images(self) -> list[Stage]:
        found = []
        for stage in self._used:
            start = self._start(stage)
            if isinstance(start, Image) or (stage.earlier is None and start.lower() != "scratch"):
                found.append(stage)
        return found

    def _copied_images(self) -> list[str]:
        """Those of this CPU that COPY --from or RUN --mount names, with no stage between."""
        no_images = {"scratch", *(stage.name for stage in self._stages)}
        names = []
        for stage in self._used:
            for source in stage.takes_from if self._is_native(stage) else ():
                if source.lower() not in no_images and not source.isdigit() and "$" not in source:
                    names.append(source)
        return list(dict.fromkeys(names))

    def _check_args(self) -> None:
        """Docker only warns, and every variant of the image would be the same one."""
        declared = {name for each in self._instructions for name, _ in _arguments(each)}
        for name in sorted(set(self._recipe.args) - declared):
            if not _READ_BY_BUILDKIT.fullmatch(name):
                raise ImageFailed(f"the Dockerfile has no ARG {name}, which `args` sets")

    def _used_stages(self) -> list[Stage]:
        """All, unless `target` or the platform chooses: the others' images may not exist here."""
        stages, target = self._stages, self._recipe.target
        if not target and not any(_BY_PLATFORM.search(stage.written) for stage in stages):
            return stages
        named = {stage.name: number for number, stage in enumerate(stages) if stage.name}
        if target and target.lower() not in named:
            raise ImageFailed(f"`target`: {unknown('stage', target, named)}")
        last = named[target.lower()] if target else len(stages) - 1
        named |= {str(number): number for number in range(len(stages))}

        def inputs(number: int) -> list[int]:
            stage = stages[number]
            found = [named[name] for name in map(str.lower, stage.takes_from) if name in named]
            return found if stage.earlier is None else [*found, stage.earlier]

        return [stages[number] for number in sorted(closure([last], inputs))]


def refs(recipe: Recipe) -> list[str]:
    return Dockerfile(recipe).refs() if recipe.context else []


def _stages(lines: Sequence[Instruction], recipe: Recipe) -> list[Stage]:
    native = native_platform(recipe.cpu)
    known = platform_arguments(native, recipe.platform or native)
    stages: list[Stage] = []
    for line in lines:
        if line.keyword == "FROM" and any(not word.startswith("--") for word in line.words):
            stages.append(_stage(line, known, stages, recipe.platform or native))
        elif stages:
            for word in line.words:
                if source := _TAKES_FROM.match(_unquoted(word)):
                    stages[-1].takes_from.append(source[1])
        else:
            for name, default in _arguments(line):
                if name in recipe.args:
                    known[name] = recipe.args[name]
                elif default is not None:
                    known[name] = _expanded(default, known)
    return stages


def _stage(
    line: Instruction, known: Mapping[str, str], before: Sequence[Stage], platform: str
) -> Stage:
    written, *rest = [word for word in line.words if not word.startswith("--")]
    for word in line.words:
        if word.startswith("--platform="):
            platform = _expanded(word.partition("=")[2], known) or platform
    start = _expanded(written, known)
    earlier = {stage.name: number for number, stage in enumerate(before)}.get(start.lower())
    return Stage(line, written, start, platform, rest[-1].lower() if rest else None, earlier)


def _arguments(line: Instruction) -> Iterator[tuple[str, str | None]]:
    """Each with its default."""
    if line.keyword == "ARG":
        for word in line.words:
            name, has_default, default = word.partition("=")
            yield name, default if has_default else None


def _expanded(word: str, known: Mapping[str, str]) -> str:
    """A form that is not known here stays as it is, for the builder to read."""

    def value(use: re.Match[str]) -> str:
        name, colon, sign, other = use[1] or use[2], use[3], use[4], use[5]
        is_set = bool(known.get(name)) if colon else name in known
        if sign == "+":
            return other if is_set else ""
        return other if sign and not is_set else known.get(name, "")

    text = _unquoted(word)
    for _ in range(word.count("$")):  # the innermost first
        text = _VARIABLE.sub(value, text)
    return text


def _unquoted(word: str) -> str:
    return re.sub("[\"']", "", word)
