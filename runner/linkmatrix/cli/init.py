"""Write a small project whose matrix runs as it is."""

import argparse
import os
import shlex
from pathlib import Path

from linkmatrix.cli.output import print_json
from linkmatrix.errors import InputError

STARTER = Path(__file__).parent.parent / "starter"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: this one")


def execute(args: argparse.Namespace) -> int:
    files = {
        args.folder / str(path.relative_to(STARTER)).removesuffix(".in"): path
        for path in sorted(STARTER.rglob("*"))
        if path.is_file()
    }
    noxfile = args.folder / "noxfile.py"
    own_noxfile = files.pop(noxfile) if noxfile.exists() else None
    if taken := [str(path) for path in files if os.path.lexists(path)]:
        raise InputError(f"{', '.join(taken)}: there already, so nothing was written")
    try:
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{error.filename}: a file is in the way of this folder") from error
    for path, template in files.items():
        path.write_bytes(template.read_bytes())
    if args.json:
        print_json({"files": [str(path) for path in files]})
        return 0
    print("Wrote", ", ".join(str(path) for path in files))
    if own_noxfile:
        print(f"For `nox -s matrix`, add to your noxfile.py:\n\n{own_noxfile.read_text()}")
    enter = "" if args.folder == Path() else f"cd {shlex.quote(str(args.folder))} && "
    print(f"Next: {enter}linkmatrix run   (with no Docker: add --engine host)")
    return 0
