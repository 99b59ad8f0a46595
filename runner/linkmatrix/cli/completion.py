"""Print a shell's completion script. It is static, so pressing Tab starts no Python."""

import argparse
from pathlib import Path

import shtab

from linkmatrix.cli import COMMANDS, make_parser
from linkmatrix.cli.output import print_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to complete in")


def execute(args: argparse.Namespace) -> int:
    parser = make_parser(COMMANDS)
    _mark_paths(parser)
    script = shtab.complete(parser, args.shell)
    if args.json:
        print_json({"script": script})
    else:
        print(script)
    return 0


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _mark_paths(command)
        elif action.metavar == "DIR":
            vars(action)["complete"] = shtab.DIRECTORY
        elif action.type is Path or action.metavar in ("FILE", "PATH"):
            vars(action)["complete"] = shtab.FILE
