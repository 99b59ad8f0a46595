"""Runs git, and reads the commits and checkouts of a repository without writing to it."""

import hashlib
import io
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from linkmatrix.errors import InfrastructureError, InputError

# A hook or `git rebase --exec` sets these for its own repository, and they outrank `git -C`.
_OF_ANOTHER_REPOSITORY = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "maintenance.auto=false")

# For work whose result must not depend on the user's own settings.
NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

# The modes that git records for the items of a tree.
SUBMODULE, LINK, EXECUTABLE, FOLDER = "160000", "120000", "100755", "040000"

_MOST_PATHS = 1000  # on a command line
_CHANGES = ("-r", "-z", "--root", "--no-renames", "--ignore-submodules=none")
_PICKED = re.compile(r"\(cherry picked from commit\s+([0-9a-f]{7,64})\b", re.I)


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    author: str  # an address
    committer: str
    message: str

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0].strip()

    @property
    def picked_from(self) -> tuple[str, ...]:
        """The hashes in its cherry-pick lines, which may be abbreviated."""
        return tuple(dict.fromkeys(name.lower() for name in _PICKED.findall(self.message)))


class Version(NamedTuple):
    """A file as one commit has it. The mode of a file that is not there is all zeros."""

    mode: str
    object: str

    @property
    def exists(self) -> bool:
        return self.mode != "000000"

    @property
    def is_file(self) -> bool:
        """A plain one, and no link, folder or submodule."""
        return self.mode.startswith("100")


class FileChange(NamedTuple):
    before: Version
    after: Version


class TreeItem(NamedTuple):
    mode: str
    object: str
    path: str


def command(repository: Path, *arguments: str) -> list[str]:
    settings = [word for each in _SETTINGS for word in ("-c", each)]
    # A submodule's own repository names a work tree that may be gone, and git would refuse it.
    if "modules" in repository.parts and is_git_dir(repository):
        settings += ["--git-dir=.", "--work-tree=."]
    return ["git", "-C", str(repository), *settings, *arguments]


def environment() -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k not in _OF_ANOTHER_REPOSITORY}
    return inherited | {
        "LC_ALL": "C",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_NO_LAZY_FETCH": "1",  # a partial clone would fetch into the user's repository
        "GIT_NO_REPLACE_OBJECTS": "1",  # a hash must always mean the same bytes
    }


def attempt(
    repository: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            command(repository, *arguments),
            input=stdin,
            capture_output=True,
            env=environment() | dict(env or {}),
        )
    except FileNotFoundError:
        raise InfrastructureError("git is needed, and is not installed") from None


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip()


def output(
    repository: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    done = attempt(repository, *arguments, stdin=stdin, env=env)
    if done.returncode:
        raise InfrastructureError(f"git {arguments[0]} failed in {repository}: {complaint(done)}")
    return done.stdout


def line(repository: Path, *arguments: str) -> str:
    return os.fsdecode(output(repository, *arguments)).removesuffix("\n")


def lines(repository: Path, *arguments: str) -> list[str]:
    """Empty where git has no answer."""
    done = attempt(repository, *arguments)
    return [] if done.returncode else os.fsdecode(done.stdout).splitlines()


def setting(repository: Path, key: str, *options: str) -> str:
    return os.fsdecode(attempt(repository, "config", *options, "--get", key).stdout).strip()


def init_bare(folder: Path) -> None:
    output(folder, "init", "--quiet", "--bare", "--template=")


def is_git_dir(path: Path) -> bool:
    return (path / "HEAD").is_file() and (path / "objects").is_dir()


def is_repository(path: Path) -> bool:
    """Whether the folder is the top of a checkout, or a bare repository."""
    return (path / ".git").exists() or is_git_dir(path)


def require_repository(path: Path) -> None:
    if not path.exists():
        raise InputError(f"the git repository {path} does not exist")
    # git would go on to the folders above, and answer for a repository that nobody named.
    if not is_repository(path):
        raise InputError(f"{path} is not a git repository, or is not the top folder of one")
    done = attempt(path, "rev-parse", "--git-dir")
    if done.returncode:
        raise InputError(f"git cannot read {path}: {complaint(done)}")


def object_folder(repository: Path) -> Path:
    return repository / line(repository, "rev-parse", "--git-path", "objects")


def borrow_objects(borrower: Path, *folders: Path) -> None:
    """Lets a bare repository read those folders of objects as its own."""
    listing = b"".join(os.fsencode(folder) + b"\n" for folder in folders)
    (borrower / "objects/info/alternates").write_bytes(listing)


def is_shallow(repository: Path) -> bool:
    return line(repository, "rev-parse", "--is-shallow-repository") == "true"


def find_commit(repository: Path, ref: str) -> str | None:
    found = lines(repository, "rev-parse", "--verify", "-q", "--end-of-options", ref + "^{commit}")
    return found[0] if len(found) == 1 and found[0].isalnum() else None


def require_one_meaning(repository: Path, ref: str, place: str) -> None:
    """git takes a tag before a branch of the same name, and a branch before a remote's."""
    name = re.split(r"[~^]", ref)[0]
    if name in ("", "HEAD"):
        return
    spellings = [f"refs/{kind}/{name}" for kind in ("tags", "heads", "remotes")]
    present = line(repository, "for-each-ref", "--format=%(refname)", *spellings).split("\n")
    meanings = [spelling + ref.removeprefix(name) for spelling in spellings if spelling in present]
    if len(meanings) < 2:
        return
    commits = {meaning: find_commit(repository, meaning) for meaning in meanings}
    if len(set(commits.values())) > 1:
        choices = [f"'{each}' ({(commit or 'no commit')[:12]})" for each, commit in commits.items()]
        raise InputError(f"'{ref}' is ambiguous in {place}: write {' or '.join(choices)}")


def commit_of(repository: Path, ref: str) -> str:
    """The full hash of the commit that a branch, tag or hash names."""
    require_one_meaning(repository, ref, str(repository))
    if commit := find_commit(repository, ref):
        return commit
    advice = ""
    if find_commit(repository, f"origin/{ref}"):
        advice = f"; did you mean 'origin/{ref}'?"
    elif is_shallow(repository):
        advice = "; it is a shallow clone, so try `git fetch --unshallow`"
    raise InputError(f"unknown ref '{ref}' in {repository}{advice}")


def open_repository(path: Path) -> Path:
    """The absolute path of a repository that has all of its history."""
    repository = path.resolve()
    require_repository(repository)
    if is_shallow(repository):
        raise InputError(
            f"{repository} is a shallow clone, which lacks the history that is needed: "
            "run `git fetch --unshallow` there"
        )
    return repository


def commits(repository: Path, *revisions: str, stdin: bytes = b"") -> list[Commit]:
    """The commits that `git rev-list` selects, parents first."""
    fields = ("--format=%x00%P%x00%ae%x00%ce%x00%B%x00", "--encoding=UTF-8")
    options = ("--reverse", "--topo-order", *fields)
    listing = output(repository, "rev-list", *options, *revisions, stdin=stdin)
    words = listing.decode(errors="replace").split("\0")
    records = zip(*(words[start::5] for start in range(5)), strict=False)
    return [
        Commit(header.split()[-1], tuple(parents.split()), author, committer, message)
        for header, parents, author, committer, message in records
    ]


def commit(repository: Path, sha: str) -> Commit:
    return commits(repository, "--max-count=1", sha)[0]


def named_commits(repository: Path, names: Iterable[str]) -> dict[str, Commit]:
    """By name, for those of the hashes that the repository has. They may be abbreviated."""
    names = list(dict.fromkeys(names))
    asked = "".join(f"{name}^{{commit}}\n" for name in names).encode()
    rows = output(repository, "cat-file", "--batch-check=%(objectname)", stdin=asked).decode()
    shas = {name: row for name, row in zip(names, rows.splitlines(), strict=True) if row.isalnum()}
    if not shas:
        return {}
    found = commits(repository, "--no-walk", "--stdin", stdin="\n".join(shas.values()).encode())
    by_hash = {each.sha: each for each in found}
    return {name: by_hash[sha] for name, sha in shas.items()}


def count(repository: Path, revisions: str) -> int:
    return int(line(repository, "rev-list", "--count", revisions))


def is_ancestor(repository: Path, ancestor: str, descendant: str) -> bool:
    return attempt(repository, "merge-base", "--is-ancestor", ancestor, descendant).returncode == 0


def changes(repository: Path, of: Commit) -> dict[str, FileChange]:
    """What the commit does to its first parent, by path."""
    return changes_between(repository, *of.parents[:1], of.sha)


def changes_between(repository: Path, *ends: str) -> dict[str, FileChange]:
    listing = output(repository, "diff-tree", *_CHANGES, "--no-commit-id", *ends)
    words = listing.decode(errors="surrogateescape").split("\0")
    return {path: _change(facts) for facts, path in zip(words[::2], words[1::2], strict=False)}


def changes_of_each(repository: Path, of: Iterable[Commit]) -> dict[str, dict[str, FileChange]]:
    """As `changes`, by hash, with one call of git."""
    asked = "".join(" ".join([each.sha, *each.parents[:1]]) + "\n" for each in of).encode()
    listing = output(repository, "diff-tree", *_CHANGES, "--always", "--stdin", stdin=asked)
    words = iter(listing.decode(errors="surrogateescape").split("\0")[:-1])
    found: dict[str, dict[str, FileChange]] = {}
    current: dict[str, FileChange] = {}
    for word in words:
        if word.startswith(":"):
            current[next(words)] = _change(word)
        else:
            current = found.setdefault(word, {})
    return found


def _change(facts: str) -> FileChange:
    old_mode, new_mode, old, new, _ = facts.removeprefix(":").split()
    return FileChange(Version(old_mode, old), Version(new_mode, new))


def pathspec(paths: Collection[str]) -> list[str]:
    """The last arguments of a command that need look at no other path, though it may."""
    if len(paths) > _MOST_PATHS:
        return ["--"]
    return ["--", *(f":(literal){path}" for path in paths)]


def renames(repository: Path, old: str, new: str) -> dict[str, str]:
    """The new path of each file that git takes to have moved between two commits."""
    options = ("-r", "-z", "--find-renames", "-l0", "--diff-filter=R", "--name-status")
    done = attempt(repository, "diff-tree", *options, old, new)
    # A partial clone may lack a file that git wants to compare. No rename is known then.
    words = [] if done.returncode else done.stdout.decode(errors="surrogateescape").split("\0")
    return dict(zip(words[1::3], words[2::3], strict=True))


def version(repository: Path, sha: str, path: str) -> Version:
    items = _parse_tree(output(repository, "--literal-pathspecs", "ls-tree", "-z", sha, "--", path))
    return Version(items[0].mode, items[0].object) if items else Version("000000", "")


def files(repository: Path, sha: str) -> dict[str, str]:
    """The object of each path."""
    return {item.path: item.object for item in tree_items(repository, sha)}


def tree_items(repository: Path, sha: str) -> list[TreeItem]:
    """Every file, link and submodule of the commit."""
    return _parse_tree(output(repository, "ls-tree", "-rz", "--full-tree", sha))


def _parse_tree(listing: bytes) -> list[TreeItem]:
    items = []
    for record in _records(listing):
        facts, _, path = record.partition("\t")
        mode, _, name = facts.split()
        items.append(TreeItem(mode, name, path))
    return items


def _records(listing: bytes) -> list[str]:
    """What a command prints with `-z`."""
    return os.fsdecode(listing).split("\0")[:-1]


def blobs(repository: Path, names: Collection[str]) -> dict[str, bytes]:
    """The content of each, with one call of git."""
    asked = "".join(f"{name}\n" for name in names).encode()
    stream = io.BytesIO(output(repository, "cat-file", "--batch=%(objectsize)", stdin=asked))
    found = {}
    for name in names:
        size = stream.readline().strip()
        if not size.isdigit():
            raise InfrastructureError(f"{repository} lacks the object {name}")
        found[name] = stream.read(int(size) + 1)[:-1]
    return found


def blob_names(repository: Path, paths: Iterable[Path]) -> list[str]:
    """The names that the files would have as objects of the repository."""
    algorithm = line(repository, "rev-parse", "--show-object-format")
    names = []
    for path in paths:
        data = path.read_bytes()
        names.append(hashlib.new(algorithm, b"blob %d\0" % len(data) + data).hexdigest())
    return names


def has_folder(repository: Path, sha: str, path: str) -> bool:
    """A folder of a submodule is taken to be there."""
    steps = [path, *map(str, PurePosixPath(path).parents[:-1])]
    modes = [version(repository, sha, step).mode for step in steps]
    return modes[0] == FOLDER or SUBMODULE in modes


def is_merge_that_adds_nothing(repository: Path, of: Commit) -> bool:
    """Whether the commit is a merge that holds nothing but what its parents hold."""
    options = ("--cc", "--no-commit-id", "--no-ext-diff", "--no-textconv")
    return len(of.parents) > 1 and not output(repository, "diff-tree", *options, of.sha).strip()


def merge_base(repository: Path, one: str, other: str) -> str | None:
    return attempt(repository, "merge-base", one, other).stdout.decode().strip() or None


def parting(repository: Path, one: str, other: str) -> str:
    """The newest commit that both have, where the user named the two."""
    if found := merge_base(repository, one, other):
        return found
    raise InputError(f"{one[:12]} and {other[:12]} have no history in common")


def checkout_of(folder: Path) -> Path | None:
    """The top of the innermost checkout that holds the folder, whose path has no link in it."""
    return next((top for top in (folder, *folder.parents) if (top / ".git").exists()), None)


def tracked(path: Path) -> set[Path] | None:
    """What the checkout around the path tracks there. None if git cannot tell."""
    top = checkout_of(path.parent)
    if top is None:
        return set()
    names = tracked_names(top, str(path.relative_to(top)))
    return None if names is None else {top / name for name in names}


def tracked_names(top: Path, below: str = ".") -> list[str] | None:
    """Relative to the checkout's top. None if git cannot tell."""
    if not shutil.which("git"):
        return None
    done = attempt(top, "--literal-pathspecs", "ls-files", "-z", "--", below)
    return None if done.returncode else _records(done.stdout)


def ignored(top: Path, paths: Iterable[Path]) -> set[Path]:
    """Those of the checkout's paths that git's ignore rules match, tracked or not."""
    # Without the dot, git would read a leading colon as the start of a pathspec's magic.
    asked = os.fsencode("\0".join(f"./{path.relative_to(top)}" for path in paths))
    done = attempt(top, "check-ignore", "--no-index", "--stdin", "-z", stdin=asked)
    if done.returncode > 1:  # 1 says that none is ignored
        raise InfrastructureError(f"git check-ignore failed in {top}: {complaint(done)}")
    return {top / name for name in _records(done.stdout)}


def submodule_commits(top: Path) -> dict[Path, str]:
    """The commit that the checkout records for each of its submodules."""
    if not (top / ".gitmodules").is_file():
        return {}
    require_repository(top)
    found = {}
    for record in _records(output(top, "ls-files", "--stage", "-z")):
        facts, _, name = record.partition("\t")
        if facts.startswith(SUBMODULE):
            found[top / name] = facts.split()[1]
    return found
