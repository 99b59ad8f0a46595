import pytest
from git_projects import SIGNED, Project

LINES = [f"line {number}\n" for number in range(40)]


def text(**changes):
    """The file, with `at_3="x"` in the place of line 3."""
    return {"a.c": "".join(changes.get(f"at_{n}", line) for n, line in enumerate(LINES))}


def picked(*commits):
    return (SIGNED, *(f"(cherry picked from commit {commit})" for commit in commits))


@pytest.fixture
def repo(tmp_path):
    project = Project(tmp_path / "repo", text())
    project.git("branch", "base")
    project.fix = project.commit(text(at_20="fixed\n"), "Fix")
    project.git("switch", "-c", "pr", "base")
    return project


@pytest.fixture
def audit(repo, cli):
    words = ("backport", "--repo", repo.path, "--base=base", "--head=pr", "--commits-only")
    return lambda *more: cli(*words, "--upstream=main", "--json", *more)


def rules(answer):
    return [[each["rule"] for each in commit["findings"]] for commit in answer["commits"]]


def move_base(repo, files):
    repo.commit(files)
    repo.git("branch", "-f", "base")


def test_a_true_cherry_pick_passes(repo, audit):
    commit = repo.pick(repo.fix)
    answer = audit()
    assert (answer.status, answer["commits"][0]["sha"], rules(answer)) == (0, commit, [[]])


@pytest.mark.parametrize(
    ("rule", "lines", "environment"),
    [
        ("no-signoff", lambda fix: picked(fix)[1:], {}),
        ("no-signoff", lambda fix: ("Signed-off-by:", *picked(fix)[1:]), {}),
        ("bad-email", picked, {"GIT_AUTHOR_EMAIL": "root@example.org"}),
        ("bad-email", picked, {"GIT_COMMITTER_EMAIL": "me@box.LocalDomain"}),
        ("bad-email", picked, {"GIT_AUTHOR_EMAIL": "me@localhost"}),
        ("no-cherry-pick-line", lambda fix: picked(), {}),
        ("upstream-missing", lambda fix: picked("1" * 40), {}),
    ],
)
def test_each_rule_fails_a_commit_and_can_be_switched_off(repo, audit, rule, lines, environment):
    repo.commit(text(at_20="fixed\n"), "Fix", *lines(repo.fix), **environment)
    answer = audit()
    assert (answer.status, rules(answer)) == (1, [[rule]])
    answer = audit("--skip-rule", rule)
    assert (answer.status, answer["notes"]) == (0, [f"Rules switched off: {rule}."])


def test_lines_and_addresses_as_people_type_them_pass(repo, audit):
    lines = [line.upper() + "\r" for line in picked(repo.fix[:10])]
    repo.commit(text(at_20="fixed\n"), "Fix", *lines, GIT_AUTHOR_EMAIL="groot@localhosting.org")
    assert rules(audit()) == [[]]


def test_a_commit_that_is_not_on_upstream_is_missing(repo, audit):
    repo.git("switch", "-c", "unmerged")
    unmerged = repo.commit({"b.c": "new"})
    repo.git("switch", "pr")
    repo.pick(unmerged)
    assert rules(audit()) == [["upstream-missing"]]


def test_merges_reverts_and_submodule_moves_have_their_exemptions(repo, audit):
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    repo.git("commit", "-sm", "Add a submodule")
    repo.git("branch", "-f", "base")
    repo.git("update-index", "--cacheinfo", f"160000,{'2' * 40},module")
    repo.git("commit", "-sm", "Move the submodule")
    repo.git("switch", "-c", "side")
    repo.pick(repo.fix)
    repo.git("switch", "pr")
    repo.git("merge", "--no-ff", "side", "-m", "Merge")
    repo.git("revert", "--no-edit", "side")
    assert rules(audit()) == [[], [], [], ["no-cherry-pick-line"]]


def test_a_merge_with_a_change_of_its_own_is_not_exempt(repo, audit):
    repo.git("merge", "--no-ff", "--no-commit", "main")
    repo.commit({"extra.c": "new\n"}, "Merge")
    assert rules(audit())[-1] == ["no-cherry-pick-line"]


@pytest.mark.parametrize(
    ("strategy", "found"),
    [("ort", []), ("ours", ["no-cherry-pick-line"])],
    ids=["whole", "dropped"],
)
def test_a_merge_that_drops_a_change_of_base_is_not_exempt(repo, audit, strategy, found):
    repo.commit(text(at_3="own\n"), "Own", SIGNED, "bot:notacherrypick")
    repo.git("merge", "-s", strategy, "main", "-m", "Merge")
    assert rules(audit("--base=main")) == [[], found]


def test_a_merge_of_a_change_that_the_branch_already_has_drops_nothing(repo, audit):
    repo.commit(text(at_3="own\n", at_20="fixed\n"), "Own", SIGNED, "bot:notacherrypick")
    repo.git("merge", "main", "-m", "Merge")
    assert rules(audit("--base=main")) == [[], []]


@pytest.mark.parametrize("near", ["at_0", "at_18", "at_19"])
def test_shifted_lines_and_other_neighbours_are_no_difference(repo, audit, near):
    move_base(repo, text(**{near: "one\ntwo\nthree\n"}))
    repo.commit(text(**{near: "one\ntwo\nthree\n"}, at_20="fixed\n"), "Fix", *picked(repo.fix))
    assert rules(audit()) == [[]]


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        (text(at_20="other\n"), "-fixed\n+other"),
        (text(at_20="  fixed\n"), "+  fixed"),
        (text(at_20="", at_30="line 30\nfixed\n"), "+fixed"),
        (text(at_20="fixed\n") | {"extra.c": "more\n"}, "+more"),
        (text(at_20="fixed\n") | {"logo": b"\0\xff"}, "+(2 bytes"),
        ({}, "-fixed\n+line 20"),
    ],
)
def test_another_patch_is_a_warning_that_shows_the_difference(repo, audit, files, shown):
    repo.commit(files, "Fix", *picked(repo.fix))
    answer = audit()
    (finding,) = answer["commits"][0]["findings"]
    assert (answer.status, answer["verdict"], finding["rule"]) == (4, "review", "patch-differs")
    assert shown in finding["difference"]


def test_a_conflict_that_was_resolved_by_hand_shows_both_patches(repo, audit):
    move_base(repo, text(at_20="older\n"))
    repo.commit(text(at_20="fixed\n"), "Fix", *picked(repo.fix))
    assert "--line 20\n+-older" in audit()["commits"][0]["findings"][0]["difference"]


@pytest.mark.parametrize("neighbour", ["line 19\n", "conflicting\n"])
def test_a_squash_is_compared_with_the_sum_of_its_commits(repo, audit, neighbour):
    repo.git("switch", "main")
    second = repo.commit(text(at_5="also\n", at_20="better\n"))
    repo.git("switch", "pr")
    move_base(repo, text(at_19=neighbour))
    squashed = text(at_5="also\n", at_19=neighbour, at_20="better\n")
    repo.commit(squashed, "Both", *picked(second, repo.fix))
    assert rules(audit()) == [[]]
    repo.git("reset", "--hard", "base")
    repo.commit(text(at_19=neighbour, at_20="fixed\n"), "Half", *picked(repo.fix, second))
    assert rules(audit()) == [["patch-differs"]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--head=nope"], "unknown ref 'nope'"),
        (["--upstream=nope"], "unknown ref 'nope'"),
        (["--base=pr", "--head=base"], "nothing to merge"),
        (["--skip-rule=typo"], "no-signoff"),
        (["--repo=/nowhere"], "does not exist"),
    ],
)
def test_mistakes_are_bad_input(repo, audit, words, message):
    repo.pick(repo.fix)
    answer = audit(*words)
    assert answer.status == 2
    assert message in answer.err


def test_a_shallow_clone_is_refused_with_the_remedy(repo, audit, tmp_path):
    repo.pick(repo.fix)
    repo.git("clone", "--depth=1", repo.path.as_uri(), "../shallow")
    answer = audit("--repo", tmp_path / "shallow")
    assert answer.status == 2
    assert "git fetch --unshallow" in answer.err


@pytest.mark.parametrize("remark", [",\nwith conflicts resolved", " on main", "; adapted"])
def test_a_cherry_pick_line_may_hold_a_remark(repo, audit, remark):
    repo.commit(text(at_20="fixed\n"), "Fix", *picked(repo.fix + remark))
    answer = audit()
    assert (rules(answer), answer["commits"][0]["upstream"]) == ([[]], [repo.fix])


@pytest.mark.parametrize(("line", "found"), [("mended\n", []), ("broken\n", ["patch-differs"])])
def test_a_pick_is_compared_across_a_rename(repo, audit, line, found):
    repo.git("switch", "main")
    repo.git("mv", "a.c", "a.c.in")
    repo.commit({}, "Rename")
    fix = repo.commit({"a.c.in": text(at_20="fixed\n", at_5="mended\n")["a.c"]})
    repo.git("switch", "pr")
    repo.commit(text(at_5=line), "Fix", *picked(fix))
    assert rules(audit()) == [found]


@pytest.mark.parametrize(("moves", "found"), [(True, []), (False, ["patch-differs"])])
def test_a_pick_may_move_a_file_that_differs_between_the_branches(repo, audit, moves, found):
    repo.git("switch", "main")
    repo.git("mv", "a.c", "b.c")
    move = repo.commit({}, "Move")
    repo.git("switch", "pr")
    if moves:
        repo.git("mv", "a.c", "b.c")
    repo.commit({}, "Move", *picked(move))
    assert rules(audit()) == [found]


def test_a_pick_into_a_file_that_only_resembles_the_renamed_one_differs(repo, audit):
    move_base(repo, {"b.c": text(at_30="other\n", at_31="other\n")["a.c"]})
    repo.git("switch", "main")
    repo.git("mv", "a.c", "a.c.in")
    repo.commit({}, "Rename")
    fix = repo.commit({"a.c.in": text(at_20="fixed\n", at_5="mended\n")["a.c"]})
    repo.git("switch", "pr")
    wrong = text(at_5="mended\n", at_30="other\n", at_31="other\n")["a.c"]
    repo.commit({"b.c": wrong}, "Fix", *picked(fix))
    assert rules(audit()) == [["patch-differs"]]


@pytest.mark.parametrize(("line", "found"), [("fixed\n", []), ("broken\n", ["patch-differs"])])
def test_a_pick_of_a_pick_is_compared_with_the_commit_on_upstream(repo, audit, line, found):
    repo.git("switch", "-c", "staging")
    staged = repo.commit(text(at_20=line), "Staged", *picked(repo.fix))
    repo.git("switch", "pr")
    repo.pick(staged)
    assert rules(audit()) == [found]


def test_upstreams_own_commit_may_be_a_pick_from_elsewhere(repo, audit):
    repo.git("switch", "main")
    fix = repo.commit({"b.c": "new\n"}, "Add", *picked("1" * 40))
    repo.git("switch", "pr")
    repo.pick(fix)
    assert rules(audit()) == [[]]


def test_a_pick_of_a_pick_that_never_reached_upstream_is_missing(repo, audit):
    repo.git("switch", "-c", "unmerged")
    unmerged = repo.commit({"b.c": "new\n"})
    repo.git("switch", "-c", "staging", "base")
    staged = repo.pick(unmerged)
    repo.git("switch", "pr")
    repo.pick(staged)
    assert rules(audit()) == [["upstream-missing"]]


@pytest.mark.parametrize(
    ("notice", "found"),
    [
        (" * Copyright (c) 2024-2026 A Lab.  All rights reserved.\n", []),
        ("# Copyright (c) 2026 A Lab. All rights\r\n#                    reserved.\r\n", []),
        ("dnl Copyright © 2026 A Lab\n", []),
        (" * Copyright (c) 2026 A Lab */ abort(); /*\n", ["patch-differs"]),
        ("// Copyright 2026 A Lab\n            abort()\n", ["patch-differs"]),
        ("// Copyright 2026 A Lab \\\n", ["patch-differs"]),
        ("/* Copyright (c) 2026 A Lab */\n", []),
        ("/* Copyright (c) 2026 A Lab */ abort(); /* */\n", ["patch-differs"]),
        ("# Copyright 2026 A Lab\n#          define DEBUG 1\n", ["patch-differs"]),
        ("Copyright = 2026\n", ["patch-differs"]),
    ],
)
def test_a_copyright_notice_may_differ_and_code_beside_it_may_not(repo, audit, notice, found):
    repo.commit(text(at_0=notice + LINES[0], at_20="fixed\n"), "Fix", *picked(repo.fix))
    assert rules(audit()) == [found]


@pytest.mark.parametrize(
    ("description", "found"),
    [("\ufeffWhy.\r\n\r\nBot:NotACherryPick\r\n", []), ("Why.", ["no-cherry-pick-line"])],
)
def test_the_pull_requests_text_can_exempt_its_commits(repo, audit, tmp_path, description, found):
    (tmp_path / "text").write_text(description, encoding="utf-8")
    repo.commit({"b.c": "new\n"})
    assert rules(audit("--description", tmp_path / "text")) == [found]


@pytest.mark.parametrize(
    "content", [None, "text".encode("utf-16"), b"x" * 1_000_001], ids=["absent", "utf-16", "long"]
)
def test_a_description_that_cannot_be_read_is_refused(repo, audit, tmp_path, content):
    if content:
        (tmp_path / "text").write_bytes(content)
    repo.pick(repo.fix)
    assert audit("--description", tmp_path / "text").status == 2
