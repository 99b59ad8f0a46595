"""The ref BASE+HEAD of a local repository."""

from hashlib import sha256

import pytest
from git_projects import Project, contents, fingerprint, write

from linkmatrix.errors import InfrastructureError
from linkmatrix.sources import merge


def lines(**changes):
    return "".join(changes.get(f"at_{n}", f"line {n}") + "\n" for n in range(20))


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "repo", {"lib/a": lines(), "b": "b"})
    made.git("branch", "pr")
    return made


def both(project, on_base, on_head):
    base = project.commit(on_base)
    project.git("switch", "pr")
    return merge.ref_of(base, project.commit(on_head))


def conflicts(take, ref):
    with pytest.raises(merge.Conflict) as caught:
        take(git="repo", ref=ref)
    return caught.value.paths


@pytest.mark.parametrize("place", ["repo", "bare", "linked"])
def test_an_edit_follows_a_rename_in_any_kind_of_repository(project, take, place):
    ref = both(project, {"lib/a": None, "lib/c": lines(at_1="base")}, {"lib/a": lines(at_9="head")})
    project.git("clone", "--bare", ".", "../bare")
    project.git("worktree", "add", "../linked", "main")
    taken = take(git=place, ref=ref, subdir="lib")
    assert contents(taken.path) == {"c": lines(at_1="base", at_9="head")}


def test_nothing_is_touched_even_where_the_repository_has_the_result(project, take):
    ref = both(project, {"lib/a": lines(at_1="base")}, {"lib/a": lines(at_9="head")})
    project.git("merge", "main")
    before = fingerprint(project.path)
    take(git="repo", ref=ref)
    assert fingerprint(project.path) == before


def test_no_driver_or_setting_has_a_say(project, take, tmp_path, monkeypatch):
    on_base = {"lib/a": lines(at_1="base"), ".gitattributes": "* merge=own\n"}
    ref = both(project, on_base, {"lib/a": lines(at_9="head")})
    plain = take(git="repo", ref=ref).commit
    driver = f"touch {tmp_path}/ran"
    project.git("config", "merge.own.driver", driver)
    settings = f'[merge "own"]\ndriver = {driver}\n[i18n]\ncommitEncoding = latin1\n'
    write(tmp_path / "home/git", {"attributes": "* merge=binary\n", "config": settings})
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Another")
    assert take(git="repo", ref=ref).commit == plain
    assert not (tmp_path / "ran").exists()


def test_two_merge_bases_give_what_git_gives(project, take):
    base, head = merge.parents_in(
        both(project, {"lib/a": lines(at_1="one")}, {"lib/a": lines(at_9="two")})
    )
    project.git("merge", base)
    head_tip = project.commit({"lib/a": lines(at_1="one again", at_9="two")})
    project.git("switch", "main")
    project.git("merge", head)
    base_tip = project.commit({"lib/a": lines(at_1="one", at_9="two again")})
    taken = take(git="repo", ref=merge.ref_of(base_tip, head_tip))
    assert contents(taken.path)["lib/a"] == lines(at_1="one again", at_9="two again")


@pytest.mark.parametrize(
    ("on_base", "on_head", "paths"),
    [
        ({"b": None}, {"b": "edited"}, ("b",)),
        ({"new": "a file"}, {"new/file": "in a folder"}, ("new",)),
    ],
)
def test_a_conflict_names_its_paths(project, take, on_base, on_head, paths):
    assert conflicts(take, both(project, on_base, on_head)) == paths


def test_lfs_objects_come_from_the_repository(project, take):
    oid = sha256(b"real").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 4\n"
    ref = both(project, {".gitattributes": "*.bin filter=lfs\n"}, {"big.bin": pointer})
    write(project.path / ".git/lfs/objects", {f"{oid[:2]}/{oid[2:4]}/{oid}": "real"})
    assert contents(take(git="repo", ref=ref).path)["big.bin"] == "real"


@pytest.mark.parametrize(
    ("on_base", "on_head", "result"),
    [("1", "2", "2"), ("2", "1", "2"), ("1", "aside", None), ("1", "older", None)],
)
def test_a_submodule_that_both_moved_goes_forward_or_conflicts(
    project, take, tmp_path, on_base, on_head, result
):
    module = Project(tmp_path / "module")
    commits = {name: module.commit({"version": name}) for name in ("older", "0", "1", "2")}
    module.git("switch", "-c", "aside", commits["0"])
    commits["aside"] = module.commit({"version": "aside"})
    project.git("submodule", "add", "../module", "dep")
    module.path.rename(tmp_path / "gone")

    def move_to(name):
        project.git("-C", "dep", "checkout", commits[name])
        return project.commit({})

    project.git("branch", "-f", "pr", move_to("0"))
    base = move_to(on_base)
    project.git("switch", "pr")
    ref = merge.ref_of(base, move_to(on_head))
    if result:
        assert contents(take(git="repo", ref=ref).path)["dep/version"] == result
    else:
        assert conflicts(take, ref) == ("dep",)


def test_an_old_git_is_named(project, take, monkeypatch):
    monkeypatch.setattr(merge, "LEAST_GIT", (99, 0))
    with pytest.raises(InfrastructureError, match=r"needs git 99\.0 or later, not git version"):
        take(git="repo", ref=both(project, {"c": ""}, {"d": ""}))
