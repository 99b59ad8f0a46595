"""Write a matrix that runs as it is: for the folder's project, or with a small example."""

import argparse
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from linkmatrix.cli.output import print_json
from linkmatrix.errors import InputError
from linkmatrix.spec.json_schema import schema_of
from linkmatrix.workflows.init.build_systems import BUILD_SYSTEMS, recognized
from linkmatrix.workflows.init.draft import matrix_text
from linkmatrix.workflows.init.folder import Folder

STARTER = Path(__file__).parent.parent / "starter"
TEMPLATES = ("c", "cmake-cuda")
WORKFLOWS = {"github": ".github/workflows/linkmatrix.yml", "gitlab": ".gitlab-ci.yml"}
INCLUDED_BY_GITLAB = ".gitlab/linkmatrix.yml"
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
    kind = parser.add_mutually_exclusive_group().add_argument
    kind(
        "--build-system",
        choices=tuple(BUILD_SYSTEMS),
        help="how to build the folder's project (default: as its files suggest)",
    )
    kind(
        "--template",
        choices=TEMPLATES,
        help="write this example (default: c, if the folder holds no project)",
    )
    add("--ci", choices=tuple(WORKFLOWS), help="also write a nightly workflow for this forge")


def execute(args: argparse.Namespace) -> int:
    draft = _Draft(args.folder)
    asks_for_a_matrix = args.template or args.build_system or not args.ci
    if asks_for_a_matrix or not draft.has("matrix.yaml"):
        _add_matrix(draft, args.template, args.build_system)
    if args.ci:
        _add_workflow(draft, args.ci)
    _write(draft.files)
    if args.json:
        print_json({"files": [str(path) for path in draft.files]})
    else:
        print("Wrote", ", ".join(str(path) for path in draft.files))
        print(*draft.advice, sep="\n")
    return 0


@dataclass
class _Draft:
    folder: Path
    files: dict[Path, bytes] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.folder / name)

    def add(self, name: str | Path, content: bytes) -> None:
        self.files[self.folder / name] = content


def _add_matrix(draft: _Draft, template: str | None, build_system: str | None) -> None:
    project = Folder(draft.folder)
    if build_system:
        _add_own_matrix(draft, project, build_system)
    elif not template and (found := recognized(project)):
        _add_own_matrix(draft, project, found[0])
        if found[1:]:
            others = " or ".join(f"--build-system {name}" for name in found[1:])
            draft.advice.append(f"To build it another way, delete matrix.yaml and give {others}.")
    else:
        for name, content in _template(template or "c"):
            draft.add(name, content)

    # Either may be the user's already, and the matrix runs without them.
    if draft.has("noxfile.py"):
        draft.advice.append(f"For `nox -s matrix`, add to your noxfile.py:\n\n{NOXFILE}")
    else:
        draft.add("noxfile.py", NOXFILE.encode())
    if not draft.has("matrix.schema.json"):
        draft.add("matrix.schema.json", json.dumps(schema_of("matrix"), indent=2).encode() + b"\n")
    enter = "" if draft.folder == Path() else f"cd {shlex.quote(str(draft.folder))} && "
    draft.advice += [
        f"Next: {enter}{_command('linkmatrix')} run   (with no Docker: add --engine host)",
        f"  or: {enter}{_command('nox')} -s matrix",
    ]


def _add_own_matrix(draft: _Draft, project: Folder, name: str) -> None:
    system = BUILD_SYSTEMS[name]
    mark = project.first_of(*system.files)
    if not mark:
        raise InputError(f"{name} needs {' or '.join(system.files)}, which {draft.folder} lacks")
    draft.add("matrix.yaml", matrix_text(system.build(project)).encode())
    draft.advice.append(
        f"The matrix builds this project with {name}, since it has {mark}. "
        "Add to `packages` whatever else it needs."
    )


def _add_workflow(draft: _Draft, forge: str) -> None:
    name = WORKFLOWS[forge]
    if forge == "gitlab" and draft.has(name):  # a project has only one such file
        draft.advice.append(
            f"Add this to your {name}. If that lists `stages`, one must be `test`.\n\n"
            f"include:\n  - local: {INCLUDED_BY_GITLAB}\n"
        )
        name = INCLUDED_BY_GITLAB
    draft.add(name, (STARTER / "ci" / f"{forge}.yml").read_bytes())
    draft.advice.append(f"The first lines of {name} say what to set on the forge.")


def _template(name: str) -> Iterator[tuple[Path, bytes]]:
    for path in sorted((STARTER / name).rglob("*")):
        if path.is_file():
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
