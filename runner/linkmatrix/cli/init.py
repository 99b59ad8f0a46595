"""Write a small project with a matrix that runs as it is."""

import argparse
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from linkmatrix.cli.output import print_json
from linkmatrix.errors import InputError
from linkmatrix.spec.json_schema import schema_of

STARTER = Path(__file__).parent.parent / "starter"
TEMPLATES = ("c", "cmake-cuda")
NOXFILE = 'from linkmatrix.sessions import register\n\nregister("matrix.yaml")\n'


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folder",
        metavar="DIR",
        nargs="?",
        type=Path,
        default=Path(),
        help="where to write it (default: here)",
    )
    add("--template", choices=TEMPLATES, default="c", help="the kind of project (default: c)")


def execute(args: argparse.Namespace) -> int:
    files = {args.folder / name: content for name, content in _template(args.template)}
    # Either may be the user's already, and the matrix runs without them.
    noxfile, schema = args.folder / "noxfile.py", args.folder / "matrix.schema.json"
    if not os.path.lexists(noxfile):
        files[noxfile] = NOXFILE.encode()
    if not os.path.lexists(schema):
        files[schema] = json.dumps(schema_of("matrix"), indent=2).encode() + b"\n"
    _write(files)
    if args.json:
        print_json({"files": [str(path) for path in files]})
        return 0
    print("Wrote", ", ".join(str(path) for path in files))
    if noxfile not in files:
        print(f"For `nox -s matrix`, add to your noxfile.py:\n\n{NOXFILE}")
    enter = "" if args.folder == Path() else f"cd {shlex.quote(str(args.folder))} && "
    print(f"Next: {enter}{_command('linkmatrix')} run   (with no Docker: add --engine host)")
    print(f"  or: {enter}{_command('nox')} -s matrix")
    return 0


def _template(name: str) -> Iterator[tuple[Path, bytes]]:
    for path in sorted((STARTER / name).rglob("*")):
        # pip compiles every .py file that it installs, those of an image too.
        if path.is_file() and path.parent.name != "__pycache__":
            yield path.relative_to(STARTER / name), path.read_bytes()


def _write(files: dict[Path, bytes]) -> None:
    if taken := [str(path) for path in files if os.path.lexists(path)]:
        raise InputError(f"{', '.join(taken)}: there already, so nothing was written")
    try:
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{error.filename}: a file is in the way of this folder") from error
    except PermissionError as error:
        raise InputError(f"you may not write {error.filename}: name another folder") from error


def _command(name: str) -> str:
    """pipx and uv leave our nox off PATH, and any other nox cannot import linkmatrix."""
    ours = Path(sys.executable).with_name(name)
    on_path = shutil.which(name)
    if not ours.exists() or (on_path and ours.samefile(on_path)):
        return name
    return shlex.quote(str(ours))
