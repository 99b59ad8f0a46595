"""A branch against the tag of its last release."""

from dataclasses import replace
from pathlib import Path

import pytest
from forges import served
from git_projects import SIGNED
from small_library import MAKEFILE, OWN_WORK, SOURCE, pick

from linkmatrix.compare.versions import library_versions
from linkmatrix.results.model import CellResult, JobResult, Library, Run, Status


@pytest.fixture
def release(library, cli):
    words = ("backport", "--repo", library.path, "--base=v1.0", "--head=pr", "--engine=host")
    return lambda *more: cli(*words, "--upstream=main", *more)


def makefile(age, revision):
    return {"Makefile": MAKEFILE.replace("$(MAJOR).0", f"$(MAJOR).{age}.{revision}")}


def test_a_new_export_needs_a_new_version_only_in_a_release(library, release):
    library.commit(makefile(2, 3))
    library.git("tag", "v1.0")
    library.commit({"small.c": SOURCE + "int more;\n"}, "Export more", *OWN_WORK)
    answer = release()
    assert (answer.status, answer.out.splitlines()[0]) == (1, "## ❌ Not safe to release")
    assert "stays at `3:3:2`, and it has new exports: libtool's rules give `4:0:3`" in answer.out
    assert release("--no-release").status == 0
    library.commit(makefile(3, 0), "Prepare the release", *OWN_WORK)
    answer = release("--json", "--base=pr~2", "--release")
    assert (answer["verdict"], answer["release"]["versions"][0]["head"]) == ("safe", "4:0:3")


def run_with(version, exports, digest):
    soname = f"libx.so.{version.partition('.')[0]}"
    library = Library(f"lib/libx.so.{version}", soname, (), tuple(exports.split()), (), ())
    libraries = (replace(library, digest=digest), replace(library, file="x.so", soname="x.so"))
    job = JobResult("b", "build", "b", {}, Status.PASSED, libraries=libraries, abi_ignore=("_*",))
    return Run("id", Status.PASSED, "", 0, (CellResult("c", {}, Status.PASSED, ("b",)),), (job,))


@pytest.mark.parametrize(
    ("version", "exports", "digest", "outcome", "expected"),
    [
        ("3.2.3", "a b", "old", "right", "5:3:2"),
        ("3.2.3", "a b", "new", "unmoved", "5:4:2"),
        ("3.2.4", "a b _private", "new", "right", "5:4:2"),
        ("3.2.4", "a b c", "new", "too-little", "6:0:3"),
        ("3.3.3", "a b c", "new", "not-reset", "6:0:3"),
        ("3.10.0", "a b c", "new", "right", "13:0:10"),
        ("3.3.0", "a", "new", "too-little", "6:0:0"),
        ("6.0.0", "a", "new", "right", "6:0:0"),
        ("3.1.9", "a b", "new", "backwards", "5:4:2"),
        ("3.2", "a b", "new", "unknown", None),
    ],
)
def test_libtools_rules(version, exports, digest, outcome, expected):
    (found,) = library_versions(run_with("3.2.3", "a b", "old"), run_with(version, exports, digest))
    assert (found.outcome, found.expected) == (outcome, expected)


def test_a_pick_from_before_the_tag_lacks_its_follow_up_until_that_is_picked(library, release):
    pick(library, {"a.c": "1\n"})
    library.git("tag", "-a", "-m", "Release", "v1.0")
    library.git("switch", "main")
    later = library.commit({"a.c": "2\n"}, "Fix a")
    library.git("switch", "pr")
    pick(library, {"NEWS": "news"})
    answer = release("--commits-only")
    assert (answer.status, later[:12] in answer.out) == (4, True)
    assert "neither the ABI nor the libraries' versions were checked" in answer.out
    library.pick(later)
    assert release("--commits-only").status == 0


def test_a_long_audit_shows_progress_and_names_every_error(library, release):
    library.git("tag", "v1.0")
    for number in range(21):
        library.git("commit", "--allow-empty", "-m", f"Change {number}", "-m", SIGNED)
    answer = release("--commits-only")
    assert "audited 20 of 21 commits\n== audited 21 of 21" in answer.err
    assert answer.out.count("no-cherry-pick-line") == 21


def test_a_description_excuses_only_the_commits_of_its_own_request(forge, cli):
    forge.git("tag", "v1.0", "v1.x")
    heads = []
    for number in (1, 2):
        heads.append(forge.open(number, {f"file{number}": ""}, lines=[SIGNED]))
        forge.merge(number)
    with served(forge) as server:
        forge.git("remote", "add", "origin", f"{server.url}/team/project")
        details = {"body": "bot:notacherrypick", "base": {"ref": "v1.x"}}
        server.answers["/api/v3/repos/team/project/pulls/2"] = details
        words = ("--repo", forge.path, "--base=v1.0", "--head=v1.x", "--commits-only", "--json")
        answer = cli("backport", *words)
    assert [commit["sha"] for commit in answer["commits"] if commit["findings"]] == heads[:1]
    assert not Path("reports").exists()
