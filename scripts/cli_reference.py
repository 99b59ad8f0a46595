"""Writes docs/reference/cli.md from the argument parser.

Run `python scripts/cli_reference.py` after a change to a command, an option or a help text.
argparse has no public way to list a parser's arguments, so this reads its private attributes.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.cli import COMMANDS, make_parser

PAGE = Path(__file__).parents[1] / "docs/reference/cli.md"

INTRODUCTION = """\
<!-- Written by scripts/cli_reference.py from the help texts. Edit those, and run it again. -->

# Commands

`linkmatrix COMMAND --help` prints a command's options, and `linkmatrix --version` the version.
An option cannot be abbreviated.
[Running a matrix](running.md#exit-status) has the exit statuses."""

# Each title has one option of its group. Options that exactly the same commands take join it.
SHARED_GROUPS = {
    "Cell options": "--where",
    "Run options": "--no-cache",
    "Engine options": "--engine",
    "Store options": "--store",
    "Repository options": "--repo",
    "Output options": "--json",
}


@dataclass(frozen=True)
class Argument:
    """An option or a positional argument. Two commands share it if all of this is equal."""

    flags: tuple[str, ...]
    spelling: str
    meaning: str
    in_synopsis: bool


Commands = dict[str, list[Argument]]


@dataclass(frozen=True)
class Group:
    title: str
    commands: list[str]
    arguments: list[Argument]


def render() -> str:
    commands = read_commands()
    groups = [shared_group(title, flag, commands) for title, flag in SHARED_GROUPS.items()]
    overview = [(command_link(name), summary) for name, summary in COMMANDS.items()]
    parts = [INTRODUCTION, table(("command", "what it does"), overview)]
    for name, arguments in commands.items():
        parts += command_section(name, arguments, groups)
    parts.append("## Shared options")
    for group in groups:
        parts += group_section(group)
    return "\n\n".join(parts) + "\n"


def read_commands() -> Commands:
    actions = make_parser(COMMANDS)._actions
    (subparsers,) = [each for each in actions if isinstance(each, argparse._SubParsersAction)]
    commands: Commands = {}
    for name, parser in subparsers.choices.items():
        commands[name] = []
        for action in parser._actions:
            if action.dest != "help" and action.help != argparse.SUPPRESS:
                commands[name].append(read_argument(action, parser))
    return commands


def read_argument(action: argparse.Action, parser: argparse.ArgumentParser) -> Argument:
    notes = [action.help] if action.help else []
    if action.option_strings and action.required:
        notes.append("required")
    if isinstance(action, argparse._AppendAction) and "repeated" not in (action.help or ""):
        notes.append("may be repeated")
    for group in parser._mutually_exclusive_groups:
        if action in group._group_actions:
            rivals = [each for each in group._group_actions if each is not action]
            notes.append("not with " + " or ".join(f"`{r.option_strings[-1]}`" for r in rivals))
    return Argument(
        flags=tuple(action.option_strings),
        spelling=spell(action),
        meaning="; ".join(notes),
        in_synopsis=action.required or not action.option_strings,
    )


def spell(action: argparse.Action) -> str:
    """Such as `-j, --jobs N` or `PATH...`."""
    flags = ", ".join(action.option_strings)
    if action.nargs == 0:
        return flags
    if action.metavar:
        value = str(action.metavar)
    elif action.choices:
        value = "{" + ",".join(action.choices) + "}"
    else:
        value = action.dest.upper()
    if action.nargs == argparse.OPTIONAL:
        value = f"[{value}]"
    elif action.nargs == argparse.ONE_OR_MORE:
        value = f"{value}..."
    return f"{flags} {value}".strip()


def shared_group(title: str, flag: str, commands: Commands) -> Group:
    takers: dict[Argument, list[str]] = {}
    for name, arguments in commands.items():
        for argument in arguments:
            takers.setdefault(argument, []).append(name)
    names = next(names for argument, names in takers.items() if flag in argument.flags)
    return Group(title, names, [argument for argument in takers if takers[argument] == names])


def command_section(name: str, arguments: list[Argument], groups: list[Group]) -> list[str]:
    synopsis = [argument.spelling for argument in arguments if argument.in_synopsis]
    summary = COMMANDS[name]
    parts = [
        f"## {name}",
        f"`{' '.join(['linkmatrix', name, *synopsis])} [OPTIONS]`",
        f"{summary[0].upper()}{summary[1:]}.",
    ]
    own = arguments
    links = []
    for group in groups:
        if name in group.commands:
            own = [argument for argument in own if argument not in group.arguments]
            title = group.title.lower()
            links.append(f"[{title}](#{title.replace(' ', '-')})")
    if own:
        parts.append(argument_table(own))
    parts.append(f"Shared: {', '.join(links)}.")
    return parts


def group_section(group: Group) -> list[str]:
    takers = ", ".join(command_link(name) for name in group.commands)
    if group.commands == list(COMMANDS):
        takers = "every command"
    return [f"### {group.title}", f"For {takers}.", argument_table(group.arguments)]


def command_link(name: str) -> str:
    return f"[`{name}`](#{name})"


def argument_table(arguments: list[Argument]) -> str:
    rows = [(f"`{argument.spelling}`", argument.meaning) for argument in arguments]
    return table(("argument", "meaning"), rows)


def table(header: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    lines = []
    for row in [header, ("---", "---"), *rows]:
        cells = [cell.replace("|", r"\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
