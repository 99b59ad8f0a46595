import shutil

import pytest
from git_projects import Project, contents, fingerprint, write

from linkmatrix.errors import InputError
from linkmatrix.sources.override import origin_of, overridden
from linkmatrix.sources.snapshot import snapshot
from linkmatrix.spec.model import Source


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "repo", {"a.c": "one", "docs/index.rst": "text"})


@pytest.fixture
def nested(project, tmp_path):
    """A project with the submodule `lib`, which has the submodule `deep`."""
    Project(tmp_path / "deep", {"d.c": "deep"})
    library = Project(tmp_path / "library", {"l.c": "library"})
    library.git("submodule", "add", "../deep", "deep")
    library.commit({})
    project.git("submodule", "add", "../library", "lib")
    project.git("submodule", "update", "--init", "--recursive")
    project.commit({})
    return project


def test_a_ref_is_resolved_every_time_and_the_checkout_is_untouched(take, project):
    assert contents(take(git="repo", ref="main").path)["a.c"] == "one"
    commit = project.commit({"a.c": "two"})
    write(project.path, {"a.c": "not committed"})
    before = fingerprint(project.path)
    taken = take(git="repo", ref="main")
    assert (contents(taken.path)["a.c"], taken.origin) == ("two", f"repo at {commit}")
    assert fingerprint(project.path) == before


def test_a_commit_and_its_checkout_have_one_digest(take, nested):
    (nested.path / "a.c").chmod(0o755)
    (nested.path / "link").symlink_to("a.c")
    nested.commit({"naïve name\n.c": ""})
    assert take(git="repo", ref="main").digest == take(dir="repo").digest


def test_a_commit_of_ignored_files_keeps_the_digest(take, project):
    project.commit({"docs/new/page.rst": "text"})
    digests = {take(git="repo", ref=ref, ignore=["*.rst"]).digest for ref in ("main", "main~1")}
    assert len(digests) == 1


def test_attributes_and_filters_have_no_say(take, project, tmp_path):
    attributes = "a.c export-ignore\nb.c export-subst filter=mark eol=crlf\n"
    project.commit({".gitattributes": attributes, "b.c": "$Format:%H$\n"})
    project.git("config", "filter.mark.smudge", f"touch {tmp_path}/ran")
    taken = take(git="repo", ref="main").path
    assert (taken / "a.c").exists()
    assert (taken / "b.c").read_bytes() == b"$Format:%H$\n"
    assert not (tmp_path / "ran").exists()


def test_the_variables_of_a_git_hook_do_not_redirect_it(take, project, tmp_path, monkeypatch):
    other = Project(tmp_path / "other", {"a.c": "other"})
    monkeypatch.setenv("GIT_DIR", str(other.path / ".git"))
    assert contents(take(git="repo", ref="main").path)["a.c"] == "one"


def test_submodules_come_from_the_checkouts_own_modules(take, nested, tmp_path):
    nested.git("submodule", "deinit", "--all", "--force")
    for name in ("library", "deep"):
        shutil.rmtree(tmp_path / name)
    assert contents(take(git="repo", ref="main").path)["lib/deep/d.c"] == "deep"


@pytest.mark.parametrize("keys", [{"git": "clone", "ref": "main"}, {"dir": "clone"}])
def test_submodules_that_were_never_checked_out_come_from_their_urls(take, nested, tmp_path, keys):
    nested.git("clone", "-q", ".", "../clone")
    before = fingerprint(tmp_path / "clone")
    assert contents(take(**keys).path)["lib/deep/d.c"] == "deep"
    assert fingerprint(tmp_path / "clone") == before


def test_a_folder_inside_a_checkout_gets_its_absent_submodules(take, project, tmp_path):
    Project(tmp_path / "library", {"l.c": "library"})
    project.git("submodule", "add", "../library", "src/lib")
    project.commit({})
    project.git("submodule", "deinit", "--all", "--force")
    assert contents(take(dir="repo/src").path) == {"lib/l.c": "library"}
    assert contents(take(dir="repo/src/lib").path) == {"l.c": "library"}


def test_an_absent_submodule_of_a_checked_out_one_is_taken(take, nested):
    nested.git("-C", "lib", "submodule", "deinit", "--all", "--force")
    assert contents(take(dir="repo").path)["lib/deep/d.c"] == "deep"


def test_a_moved_submodule_is_taken_at_the_commit_that_is_recorded(take, nested, tmp_path):
    moved = Project(tmp_path / "library").commit({"l.c": "moved"})
    nested.git("update-index", "--cacheinfo", f"160000,{moved},lib")
    nested.git("commit", "-m", "Move")
    assert contents(take(git="repo", ref="main").path)["lib/l.c"] == "moved"
    assert contents(take(git="repo", ref="main~1").path)["lib/l.c"] == "library"


def test_a_submodule_commit_that_nobody_has_is_an_error(take, nested):
    nested.git("update-index", "--cacheinfo", f"160000,{'1' * 40},lib")
    nested.git("commit", "-m", "Move")
    with pytest.raises(InputError, match="submodule lib: unknown ref '1111"):
        take(git="repo", ref="main")


def test_a_remote_branch_is_fetched_every_time_and_a_hash_only_once(take, project):
    url = project.path.as_uri()
    take(git=url, ref="main")
    commit = project.commit({"a.c": "two"})
    project.git("update-ref", "refs/pull/1/head", "main")
    for ref in ("main", "HEAD", "refs/pull/1/head", commit):
        assert contents(take(git=url, ref=ref).path)["a.c"] == "two"
    shutil.rmtree(project.path)
    assert contents(take(git=url, ref=commit).path)["a.c"] == "two"
    with pytest.raises(InputError, match="cannot fetch"):
        take(git=url, ref="main")


@pytest.mark.parametrize(
    ("location", "ref", "message"),
    [
        ("repo", "nope", "unknown ref 'nope'"),
        ("repo", "--all", "unknown ref '--all'"),
        ("repo/docs", "main", "not the top folder"),
        ("nowhere", "main", "does not exist"),
    ],
)
def test_mistakes_are_named(take, project, location, ref, message):
    with pytest.raises(InputError, match=message):
        take(git=location, ref=ref)


def test_an_override_keeps_ignore_and_takes_a_checkout_as_it_is(project, tmp_path, store):
    source = Source(debian="name=1", ignore=["docs"])
    write(project.path, {"a.c": "edited"})
    for ref, text in ((None, "edited"), ("main", "one")):
        changed = overridden(source, tmp_path, path=project.path, ref=ref)
        assert contents(snapshot(changed, tmp_path, store).path) == {"a.c": text}
    with pytest.raises(InputError, match="needs a source in git"):
        overridden(source, tmp_path, path=None, ref="main")
    with pytest.raises(InputError, match="cannot read the source"):
        overridden(source, tmp_path, path=tmp_path / "nowhere", ref=None)


def test_a_ref_alone_moves_a_git_source_or_a_checkout(project, tmp_path):
    for source in (Source(git="repo", ref="main"), Source(dir="repo")):
        assert overridden(source, tmp_path, path=None, ref="v1") == Source(git="repo", ref="v1")


def test_origins_are_the_same_whatever_is_ignored_or_patched(tmp_path):
    def origin(**keys):
        return origin_of(Source(**keys), tmp_path)

    assert origin(dir="a") == origin(dir="./a/", ignore=["x"], patches=["y"])
    assert origin(git="a", ref="v1") == origin(git=(tmp_path / "a").as_uri(), ref="v1")
    assert origin(git="a", ref="v1") != origin(git="a", ref="v2")


def test_a_subdir_is_that_folder_with_what_its_links_reach_in_the_commit(take, project, tmp_path):
    write(project.path, {"lib/c/own.c": "own", "lib/c/notes.md": "", "common/x.h": "shared"})
    (tmp_path / "secret").write_text("of this machine")
    links = {"common": "../../common", "up": "..", "out": "../../../secret", "gone": "../gone"}
    for name, target in links.items():
        (project.path / "lib/c" / name).symlink_to(target)
    (project.path / "common/a.c").symlink_to("../a.c")
    project.commit({})
    taken = take(git="repo", ref="main", subdir="lib/c/", ignore=["*.md"]).path
    copies = {name: text for name, text in contents(taken).items() if name != "out"}
    assert copies == {"own.c": "own", "common/x.h": "shared", "common/a.c": "one"}
    assert {path.name for path in taken.iterdir() if path.is_symlink()} == {"up", "out", "gone"}


@pytest.mark.parametrize("subdir", ["absent", "a.c", "link"])
def test_a_subdir_that_is_no_folder_is_refused(take, project, tmp_path, subdir):
    (project.path / "link").symlink_to(tmp_path)
    project.commit({})
    with pytest.raises(InputError, match=f"has no folder {subdir}"):
        take(git="repo", ref="main", subdir=subdir)


def test_a_partial_clone_is_named_and_never_filled_in(take, project, tmp_path):
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "--no-checkout", "--filter=blob:none", project.path.as_uri(), "../partial")
    before = fingerprint(tmp_path / "partial")
    with pytest.raises(InputError, match="partial clone"):
        take(git="partial", ref="main")
    assert fingerprint(tmp_path / "partial") == before
