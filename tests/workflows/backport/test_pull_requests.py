"""How `--pr` finds a request's head, base and description."""

import shlex
import time
from pathlib import Path

import pytest
from forges import served
from git_projects import SIGNED, Project, fingerprint
from small_library import WRONG_SUM

from linkmatrix.report.json import load_run
from linkmatrix.sources import forge as forges
from linkmatrix.sources.forge import Kind, api_of, request_name

ONE, TWO = {"one": "1\n"}, {"two": "2\n"}


@pytest.fixture
def audit(forge, cli):
    return lambda *more: cli("backport", "--repo=../project", "--commits-only", "--json", *more)


@pytest.fixture
def server(forge):
    with served(forge) as server:
        forge.git(
            "-C", forge.clone, "remote", "set-url", "origin", f"{server.url}/team/project.git"
        )
        yield server


def sides(answer):
    context = answer["context"]
    return context["branch"], context["base"], context.get("merge")


def test_an_open_request_is_built_from_the_store_and_can_be_run_again(forge, cli):
    head = forge.open(7, WRONG_SUM)
    tip = forge.push("v1.x", ONE)
    before = fingerprint(forge.clone)
    answer = cli("backport", "--repo=../project", "--pr=7", "--engine=host", "--json")
    assert (answer.status, answer.names("regressions")) == (1, ["suite::adds"])
    assert (answer["context"]["base"], answer["context"]["head"]) == (tip, head)
    (cell,) = load_run(Path("reports/latest")).cells
    assert cli(*shlex.split(cell.rerun)[1:]).status == 1
    assert fingerprint(forge.clone) == before


def test_the_clone_lends_its_submodules(forge, cli, tmp_path):
    module = Project(tmp_path / "module", ONE)
    forge.git("submodule", "add", module.path, "module")
    forge.git("commit", "-m", "Add a module")
    forge.git("-C", forge.clone, "pull")
    forge.git("-C", forge.clone, "submodule", "update", "--init")
    module.path.rename(tmp_path / "gone")
    forge.open(7, TWO, base="main")
    Path("matrix.yaml").write_text(
        "version: 1\naxes: {mode: [plain]}\n"
        "builds: {all: {source: {git: ../project, ref: main}, run: cp module/one $OUT}}"
    )
    (forge.clone / ".git/modules/module/index.lock").touch()
    before = fingerprint(forge.clone)
    assert cli("backport", "--repo=../project", "--pr=7", "--engine=host").status == 0
    assert cli("backport", "--repo=../project", "--pr=7", "--commits-only").status == 0
    assert (cli("gc", "--all").status, fingerprint(forge.clone)) == (0, before)


@pytest.mark.parametrize("how", ["merge", "squash", "rebase", "adapted squash"])
def test_a_merged_request_is_compared_with_the_branch_just_before(forge, audit, how):
    head = forge.open(7, ONE, TWO)
    before = forge.push("v1.x", {"other": ""})
    if how == "merge":
        after = forge.merge(7)
    elif how == "rebase":
        after = forge.on("v1.x", "cherry-pick", f"{head}^", head)
    elif how == "squash":
        after = forge.push("v1.x", ONE | TWO, "Squashed")
    else:
        after = forge.push("v1.x", ONE | {"two": "II\n"}, "Squashed (#7)")
    forge.push("v1.x", {"one": "later"})
    answer = audit("--pr=7")
    assert (sides(answer), len(answer["commits"])) == (("v1.x", before, after), 2)


def test_what_was_done_in_the_merge_commit_is_built(forge, cli):
    head = forge.open(7, ONE)
    forge.git("switch", "v1.x")
    forge.git("merge", "--no-ff", "--no-commit", head)
    forge.commit(WRONG_SUM, "Merge pull request #7 from a/branch")
    answer = cli("backport", "--repo=../project", "--pr=7", "--engine=host", "--json")
    assert answer.names("regressions") == ["suite::adds"]


def test_two_branches_that_fit_are_named_unless_the_trial_merge_or_the_user_decides(forge, audit):
    forge.git("branch", "v1.x-vendor", "v1.x")
    forge.open(7, ONE)
    vendor, tip = forge.push("v1.x-vendor", {"vendor": ""}), forge.push("v1.x", TWO)
    refused = audit("--pr=7")
    assert (refused.status, "any of v1.x, v1.x-vendor: give --base" in refused.err) == (2, True)
    assert sides(audit("--pr=7", "--base=v1.x-vendor")) == ("v1.x-vendor", vendor, None)
    # The clone's own branch of that name is behind.
    assert sides(audit("--pr=7", "--base=origin/v1.x")) == ("v1.x", tip, None)
    trial = forge.git("commit-tree", "-p", tip, "-p", "refs/pull/7/head", "-m", "Try", "v1.x:")
    forge.git("update-ref", "refs/pull/7/merge", trial)
    assert sides(audit("--pr=7")) == ("v1.x", tip, None)


def test_the_branches_of_requests_are_no_base(forge, audit):
    forge.git("branch", "own", forge.open(7, ONE))
    forge.git("branch", "other", forge.open(8, TWO))
    assert sides(audit("--pr=7"))[0] == "v1.x"


def test_a_fast_forward_needs_the_commit_before_it(forge, audit):
    forge.refs = "refs/merge-requests"
    before = forge.on("v1.x", "merge", forge.open(6, TWO))
    forge.on("v1.x", "merge", forge.open(7, ONE))
    for number in (6, 7):
        assert "cannot tell where they begin" in audit(f"--pr=!{number}").err
    assert sides(audit("--pr=7", "--base", before))[1] == before


def test_a_number_that_a_fork_has_too_is_refused_and_its_url_is_not(forge, audit, tmp_path):
    head = forge.open(7, ONE)
    forge.git("clone", "--mirror", ".", tmp_path / "fork")
    forge.git("-C", tmp_path / "fork", "update-ref", "refs/pull/7/head", "main")
    forge.git("-C", forge.clone, "remote", "add", "mine", tmp_path / "fork")
    assert "the remotes mine and origin each have" in audit("--pr=7").err
    assert audit("--pr", f"{forge.path.as_uri()}/pull/7/files")["context"]["head"] == head


def test_the_clones_own_ref_serves_with_a_warning_when_the_remote_is_away(forge, audit, tmp_path):
    forge.open(7, ONE)
    forge.git("-C", forge.clone, "fetch", "origin", "refs/pull/7/head:refs/pull/7/head")
    forge.path.rename(tmp_path / "away")
    assert audit("--pr=7")["reasons"] == ["origin could not be reached, so head may be out of date"]
    assert "cannot fetch" in audit("--pr=8").err


def test_a_new_push_is_seen_after_the_clone_has_dropped_what_it_lent(forge, audit):
    forge.open(7, ONE)
    forge.git("-C", forge.clone, "fetch", "origin", "refs/pull/7/head")
    assert audit("--pr=7").status == 0
    forge.git("-C", forge.clone, "gc", "--prune=now")
    head = forge.open(7, TWO)
    assert audit("--pr=7")["context"]["head"] == head


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--pr=seven", "neither a number nor the URL"),
        ("--pr=http://[/pull/7", "neither a number nor the URL"),
        ("--pr=7", "needs --repo"),
        ("--pr=7 --repo=../project", "there is no pull request #7"),
        ("--pr=7 --repo=../project --upstream=nope", "unknown ref 'nope'"),
        ("--pr=7 --head=main", "not allowed with"),
        ("--pr=7 --release", "is for a branch"),
        ("--pr=7,8 --description=matrix.yaml", "the text of one pull request"),
        ("--pr=file:///a/pull/1 --pr=file:///b/pull/2", "several repositories"),
        ("--head=main --repo=../project", "--base is required"),
    ],
)
def test_mistakes_are_bad_input(forge, cli, words, message):
    answer = cli("backport", "--commits-only", *words.split())
    assert (answer.status, message in answer.err) == (2, True), answer.err


def test_the_api_gives_description_and_base_and_a_url_needs_no_clone(forge, server, cli):
    forge.git("branch", "v1.x-vendor", "v1.x")
    forge.open(7, WRONG_SUM, lines=[SIGNED])
    forge.push("v1.x", TWO)
    forge.git("update-server-info")
    details = {"body": "bot:notacherrypick", "base": {"ref": "v1.x-vendor"}, "merged": False}
    server.answers["/api/v3/repos/team/project/pulls/7"] = details
    answer = cli("backport", "--pr", f"{server.url}/team/project/pull/7", "--engine=host", "--json")
    assert (answer["reasons"], answer["context"]["branch"]) == (["1 regression"], "v1.x-vendor")


def test_gitlabs_api_names_a_squash_that_git_cannot_see(forge, server, audit):
    forge.refs = "refs/merge-requests"
    forge.open(7, ONE, TWO, lines=[SIGNED])
    before, after = forge.git("rev-parse", "v1.x"), forge.push("v1.x", {"one": "edited"})
    forge.git("update-server-info")
    server.answers["/api/v4/projects/team%2Fproject/merge_requests/7"] = {
        "description": None,
        "target_branch": "v1.x",
        "state": "merged",
        "squash_commit_sha": after,
    }
    answer = audit("--pr", f"{server.url}/team/project/-/merge_requests/7")
    assert (answer["reasons"], sides(answer)) == (["2 commit errors"], ("v1.x", before, after))


def test_an_api_that_hangs_is_asked_once(forge, server, audit, monkeypatch):
    monkeypatch.setattr(forges, "API_SECONDS", 0.2)
    forge.open(7, ONE, lines=[SIGNED])
    forge.open(8, TWO)
    forge.git("update-server-info")
    server.hangs, started = True, time.monotonic()
    first, second = audit("--pr=7", "--pr=8")["pull_requests"]
    assert (len(server.asked), time.monotonic() - started < 30) == (1, True)
    assert (first["verdict"], second["verdict"]) == ("unsafe", "audited")
    assert "give it with --description" in first["notes"][0]


def test_a_token_goes_only_to_its_own_server(server, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "for-github")
    monkeypatch.setenv("GITLAB_TOKEN", "for-gitlab")
    server.answers["/api/v3/repos/team/project/pulls/7"] = ["of", "another", "shape"]
    for own in ("", "http://127.0.0.1:1", server.url):
        monkeypatch.setenv("GITHUB_SERVER_URL", own)
        for kind in Kind:
            assert api_of(f"{server.url}/team/project", kind).details(7) is None
    assert [token for _, token in server.asked] == [None] * 4 + ["Bearer for-github", None]


def test_the_repository_is_read_from_a_url():
    url = "https://forge.invalid/group/pull/project"
    assert request_name(f"{url}/-/merge_requests/12/diffs#note_3") == (12, url)
