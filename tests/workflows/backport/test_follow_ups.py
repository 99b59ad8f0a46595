from datetime import UTC, datetime, timedelta

import pytest
from git_projects import SIGNED, Project


def text(**changes):
    return {"a.c": "".join(changes.get(f"at_{n}", f"line {n}\n") for n in range(40))}


FEATURE = {"at_20": "feature\n", "at_1": " * Copyright (c) 2026 A Lab\n"}


@pytest.fixture
def repo(tmp_path):
    project = Project(tmp_path / "repo", text())
    project.git("branch", "base")
    project.feature = project.commit(
        text(**FEATURE), "Feature", "Fixes #11, #12, at frame #1", SIGNED
    )
    project.git("switch", "-c", "pr", "base")
    project.pick(project.feature)
    project.git("switch", "main")
    return project


@pytest.fixture
def audit(repo, cli):
    def findings(*more):
        sides = ("--base=base", "--head=pr", "--upstream=main")
        answer = cli("backport", "--repo", repo.path, *sides, "--commits-only", "--json", *more)
        found = [each for commit in answer["commits"] for each in commit["findings"]]
        assert answer.status == (4 if found else 0)
        findings.related = [each["sha"] for each in answer["commits"][-1]["related"]]
        return [(each["rule"], each["message"]) for each in found]

    return findings


def after(days):
    return {"GIT_COMMITTER_DATE": f"{datetime.now(UTC) + timedelta(days):%Y-%m-%dT%H:%M:%SZ}"}


def pick_another(repo, files):
    original = repo.commit(files, "Another")
    repo.git("switch", "pr")
    repo.pick(original)
    repo.git("switch", "main")


def edit(**changes):
    return text(**FEATURE | changes)


@pytest.mark.parametrize(
    ("files", "line", "relation"),
    [
        (edit(at_20="mended\n"), "", "changes code at or beside"),
        (edit(at_23="mended\n"), "", "changes code at or beside"),
        (edit(at_20="feature\ncheck\n"), "", "changes code at or beside"),
        (text(), "This reverts commit {feature}.", "reverts"),
        ({"b.c": "new\n"}, "It broke in {feature:.9}.", "names"),
        ({"b.c": "new\n"}, "Refs: #12", "names the same issue as"),
    ],
)
def test_a_follow_up_is_named_until_it_is_picked(repo, audit, files, line, relation):
    later = repo.commit(files, "Mend", line.format(feature=repo.feature), SIGNED)
    message = f"upstream's {later[:12]} {relation} {repo.feature[:12]}, and was not picked: Mend"
    assert audit() == [("follow-up-missing", message)]
    assert audit("--skip-rule=follow-up-missing") == []
    repo.git("switch", "pr")
    repo.pick(later)
    assert audit() == []


@pytest.mark.parametrize(
    ("files", "line", "environment"),
    [
        (edit(at_24="other\n"), "", {}),
        (edit(at_1=" * Copyright (c) 2026-2027 A Lab\n"), "", {}),
        (edit(at_19="line 19\n/* Copyright 2026 A Lab */\n"), "", {}),
        (edit(at_20="rewritten\n" * 60), "", {}),
        (edit(at_20="mended\n"), "", after(days=400)),
        ({"b.c": "new\n"}, "Fixes #123, at frame #1", {}),
        ({"b.c": "new\n"}, "See https://example.org/them/other/issues/12", {}),
        ({"b.c": "new\n"}, "Fixes them/other#12", {}),
    ],
    ids=[
        "far",
        "copyright",
        "copyright nearby",
        "large",
        "late",
        "another issue",
        "theirs",
        "theirs too",
    ],
)
def test_other_work_is_no_follow_up(repo, audit, files, line, environment):
    repo.commit(files, "Other", line, SIGNED, **environment)
    assert audit() == []


def test_lines_are_followed_when_they_shift(repo, audit):
    shift = {"at_10": "more\n" * 15}
    repo.commit(edit(**shift), "Shift")
    later = repo.commit(edit(**shift, at_20="mended\n"), "Mend")
    assert [later[:12] in message for _, message in audit()] == [True]


def test_a_follow_up_that_base_has_with_no_cherry_pick_line_is_not_missing(repo, audit):
    later = repo.commit({"b.c": "new\n"}, "Mend", "Fixes #12", SIGNED)
    repo.git("switch", "base")
    repo.git("cherry-pick", later)
    assert audit() == []


@pytest.mark.parametrize("subject", ["Mend", "Feature"])
def test_no_setting_of_git_and_no_shared_subject_hides_a_follow_up(repo, audit, subject):
    repo.git("config", "blame.ignoreRevsFile", "absent")
    (repo.path / ".git/info").mkdir(exist_ok=True)
    (repo.path / ".git/info/attributes").write_text("*.c -diff\n")
    later = repo.commit(edit(at_20="mended\n"), subject)
    assert [later[:12] in message for _, message in audit()] == [True]


@pytest.mark.parametrize(("reverted", "count"), [("HEAD~", 1), ("HEAD", 0)])
def test_a_revert_of_the_merge_that_brought_the_commit_is_a_follow_up(repo, audit, reverted, count):
    repo.git("switch", "-c", "other", "base")
    repo.commit({"b.c": "new\n"})
    repo.git("switch", "-C", "main", "base")
    repo.git("merge", "--no-ff", repo.feature, "-m", "Merge the feature")
    repo.git("merge", "--no-ff", "other", "-m", "Merge the other")
    repo.git("revert", "--no-edit", "-m1", reverted)
    assert ["reverts the merge of" in message for _, message in audit()] == [True] * count


@pytest.mark.parametrize("line", ["Fixes us/lib#12", "https://example.org/us/lib/issues/12"])
def test_the_projects_own_issue_may_be_named_in_full(repo, audit, line):
    repo.git("remote", "add", "origin", "git@example.org:fork/lib.git")
    later = repo.commit({"b.c": "new\n"}, "Other", line)
    assert [later[:12] in message for _, message in audit()] == [True]


def test_a_pick_that_only_removes_lines_can_be_mended(repo, audit):
    pick_another(repo, edit(at_32="", at_33=""))
    later = repo.commit(edit(at_32=""), "Keep one")
    assert [later[:12] in message for _, message in audit()] == [True]


@pytest.mark.parametrize(("line", "count"), [("feature\n", 0), ("mended\n", 1)])
def test_a_move_is_a_follow_up_only_by_the_lines_that_it_changes(repo, audit, line, count):
    small = "".join(f"small {n}\n" for n in range(5))
    pick_another(repo, {"s.c": f"{small}feature\n"})
    repo.commit({"s.c": None, "src/s.c": small + line}, "Move")
    assert len(audit()) == count


def test_lines_are_followed_through_renames(repo, audit):
    for old, new in ("a.c", "b.c"), ("b.c", "b.c.in"):
        repo.commit({old: None, new: edit()["a.c"]}, "Rename")
    later = repo.commit({"b.c.in": edit(at_20="mended\n")["a.c"]}, "Mend")
    assert [later[:12] in message for _, message in audit()] == [True]


@pytest.mark.parametrize(
    ("lines", "days", "subject", "kind"),
    [
        (1, 20, "Rework", "warning"),
        (1, 60, "Rework", "related"),
        (1, 60, "Fix a slip", "warning"),
        (1, 400, "Fix a slip", None),
        (4, 400, "Fix a slip", "warning"),
        (4, 400, "Rework", None),
    ],
)
def test_a_later_commit_must_show_more(repo, audit, lines, days, subject, kind):
    pick_another(repo, edit(at_32="old\n" * 5))
    files = edit(at_32="new\n" * lines + "old\n" * (5 - lines))
    later = repo.commit(files, subject, **after(days))
    assert len(audit()) == (kind == "warning")
    assert audit.related == [later] * (kind == "related")


@pytest.mark.parametrize("path", ["docs/guide.rst", ".github/workflows/ci.yaml"])
def test_later_work_on_prose_or_tooling_is_only_related(repo, audit, path):
    pick_another(repo, {path: "one\n"})
    later = repo.commit({path: "two\n"}, "Fix it", f"It is for {repo.feature}.")
    assert (audit(), audit.related) == ([], [later])
