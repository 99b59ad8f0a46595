import os
import random
import subprocess

import pytest
from git_projects import ENVIRONMENT, Project, contents, write

from linkmatrix.sources.ignore import Ignore
from linkmatrix.sources.path_globs import PathGlobs
from linkmatrix.store.store import key_of

FOLDERS = ["", "a/", "b/", "a/a/", "a/b/", "b/c.d/", "a/b/a/"]
NAMES = ["c", "a.c", "a.o", "A1", "#c", "!c", "c ", " c", "c\t", "*", "[c]", "]", "-", "\\", "à"]
PATHS = [folder + name for folder in FOLDERS for name in [*NAMES, "c\n", "^"]]
PARTS = [
    *("a", "a", "b", "b", "c", "c.d", "*", "*", "**", "**", "***", "?", "??", "*.c", "*.?", "à"),
    *("*.[^c]", "*.[!o]", "[a-c]", "[c-a]", "[]]", "[^]]", "[a-]", "[\\]]", "[\\\\]", "[+-\\^]"),
    *("a[^x]c", "a[/]c", "[[:alpha:]]", "[[:upper:]][[:digit:]]", "[^[:alnum:]]*", "[[:punct:]]"),
    *("c[[:space:]]", "[[:digit:]-c]*", "[[:nothing:]]", "[[:c]", "[c", "[[]c]", "\\[c]", "[\\^]"),
    *("#c", "\\#c", "!c", "\\!c", "c\\ ", " c", "c\t", "\\*", "\\\\", "c\\", "\\c", "a\\/c", ""),
]


def random_line(choose):
    glob = "/".join(choose(PARTS) for _ in range(choose([1, 1, 1, 2, 2, 3])))
    start = choose(["", "", "!"]) + choose(["", "", "/"])
    return start + glob + choose(["", "", "", "", "/", "/", " ", "/  "])


def test_random_globs_ignore_what_git_ignores(tmp_path):
    """Each list is the .gitignore of a folder of its own, so that one git answers for all."""
    choose = random.Random(1).choice
    lists = [[part] for part in PARTS]
    lists += [[random_line(choose) for _ in range(choose([1, 2, 4, 6]))] for _ in range(500)]
    Project(tmp_path)
    for number, lines in enumerate(lists):
        write(tmp_path, {f"{number}/.gitignore": "\n".join(lines) + "\n"})
    asked = [f"{number}/{path}" for number in range(len(lists)) for path in PATHS]
    answer = subprocess.check_output(
        ["git", "-C", tmp_path, "check-ignore", "--no-index", "--stdin", "-z"],
        input=os.fsencode("\0".join(asked)),
        env=ENVIRONMENT,
    )
    ignored = set(os.fsdecode(answer).split("\0"))
    assert 0.1 < len(ignored) / len(asked) < 0.9
    for number, lines in enumerate(lists):
        expected = [path for path in PATHS if f"{number}/{path}" in ignored]
        assert list(filter(Ignore(lines).covers, PATHS)) == expected, lines


@pytest.mark.parametrize(
    "lines",
    [
        ["*.[^c]"],
        ["a", "!a/b/c"],
        ["*.c", "!a"],
        ["*", "!*/", "!*.c"],
        ["a/**/", "\\#c  "],
        ["# pasted\r\n*.o\r\n\r\n/b/\n"],
    ],
)
def test_a_folder_and_a_commit_hold_what_git_would_list(take, tmp_path, lines):
    project = Project(tmp_path / "repo", dict.fromkeys(PATHS, ""))
    write(tmp_path, {"lines": "\n".join(lines)})
    listing = project.git("ls-files", "-cizt", "--exclude-from", tmp_path / "lines")
    ignored = [record.removeprefix("H ") for record in listing.split("\0")]
    for keys in ({"dir": "repo"}, {"git": "repo", "ref": "main"}):
        assert set(contents(take(**keys, ignore=lines).path)) == set(PATHS) - set(ignored)


def test_a_comment_makes_no_folder_and_an_escape_is_no_part_of_its_name(take, tmp_path):
    write(tmp_path / "src", {"a.c": ""})
    taken = take(dir="src", ignore=["#old/*.o", "my\\ docs/*.rst", "\\.\\./up/*.o"])
    assert sorted(path.name for path in taken.path.iterdir()) == ["a.c", "my docs"]


def test_a_tree_stored_under_the_former_meaning_does_not_answer(take, tmp_path, store):
    project = Project(tmp_path / "repo", {"a.c": "one"})
    items = [["100644", project.git("rev-parse", "main:a.c"), "a.c"]]
    write(tmp_path / "other", {"a.c": "other"})
    store.put_record(
        key_of(["source", 1, ["git", items], [], []]), {"digest": take(dir="other").digest}
    )
    assert contents(take(git="repo", ref="main").path) == {"a.c": "one"}


@pytest.mark.parametrize(
    ("globs", "promised"),
    [
        (["src", "!src/gen"], ["src/#b.c", "src/a.c", "src/a.h"]),
        (["*.c", "!src/", "/src/gen/*.c"], ["src/gen/c.c"]),
        (["*.[^h]", "!#*"], ["src/a.c", "src/gen/c.c"]),
        (["[[:lower:]].h"], ["src/a.h"]),
    ],
)
def test_of_incremental_globs_the_last_that_names_a_file_or_its_folder_decides(globs, promised):
    files = ["src/#b.c", "src/a.c", "src/a.h", "src/gen/c.c"]
    assert list(filter(PathGlobs(globs).match, files)) == promised
