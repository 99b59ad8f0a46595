"""A job leaves links that lead out of its folders. What lies there is none of its results."""

import shutil

import pytest
from git_projects import fingerprint

from linkmatrix.cli import main
from linkmatrix.store import tree

JUNIT = '<testsuite><testcase name="confidential"/></testsuite>'


@pytest.fixture
def outside(project):
    """A folder that must come through unchanged, and unread into any report."""
    folder = project.folder.with_name("outside")
    (folder / "sub").mkdir(parents=True)
    (folder / "confidential.xml").write_text(JUNIT)
    shutil.copy("/usr/bin/true", folder / "sub/confidential-program")
    (folder / "sub").chmod(0o500)

    def state():
        return fingerprint(folder), [path.lstat().st_mode for path in folder.rglob("*")]

    before = state()
    yield folder
    assert main(["gc", "--all", "--store", str(project.store)]) == 0
    assert state() == before
    secrets = (b"confidential", tree.file_digest(folder / "confidential.xml").encode())
    for file in project.folder.glob("reports/2*/**/*"):
        assert not file.is_symlink()
        assert file.is_dir() or not any(secret in file.read_bytes() for secret in secrets), file


def test_links_in_every_folder_stay_links(on_each_engine, outside):
    links = f"ln -s {outside} folder; ln -s {outside}/c*.xml file.xml; ln -s ../../../.. up"
    links = links.replace("c*.xml", "$(printf confi%s.xml dential)")
    on_each_engine.matrix(f"""
        builds:
          lib:
            image: base
            keep_tree: true
            caches: [c]
            run: for place in $SRC $OUT $CACHE_C; do cd $place; {links}; done
          fails: {{image: base, run: 'for place in $SRC $OUT; do cd $place; {links}; done; false'}}
        tests:
          copied: {{needs: [lib], run: 'test -L folder -a -L up -a -L $OUT_LIB/file.xml'}}
          junit: {{image: base, junit: ['*.xml', 'folder/*.xml'], run: 'cd $RESULTS; {links}'}}
        """)
    ran = on_each_engine.run()
    statuses = [ran.job(name)["status"] for name in ("lib", "copied", "fails", "junit")]
    assert statuses == ["passed", "passed", "failed", "failed"]
    assert "$RESULTS/file.xml is not a plain file" in ran.job("junit")["reason"]


@pytest.mark.parametrize("replacement", ["ln -s {outside}", "touch"])
def test_a_job_on_the_host_that_replaces_its_own_folder_has_failed(project, outside, replacement):
    def replace(name):
        return f"rmdir ${name}; {replacement.format(outside=outside)} ${name}"

    project.matrix(f"""
        builds:
          OUT: {{run: '{replace("OUT")}'}}
          SRC: {{keep_tree: true, run: '{replace("SRC")}'}}
        tests:
          RESULTS: {{junit: '*.xml', run: '{replace("RESULTS")}'}}
        """)
    for _ in range(2):
        for job in project.run().report["jobs"]:
            assert (job["status"], job["reason"]) == (
                "failed",
                f"${job['name']} is no longer a folder",
            )


def test_a_check_does_not_pass_on_a_program_that_the_output_only_links_to(on_each_engine):
    on_each_engine.matrix("""
        builds:
          it:
            image: base
            run: cd $OUT; ln -s /bin/true absolute; ln -sr /bin/true relative; ln -s /usr/bin
        checks:
          everything: {build: it}
          absolute: {build: it, files: [absolute]}
          relative: {build: it, files: [relative]}
          folder: {build: it, files: [bin/true]}
        """)
    checks = [job for job in on_each_engine.run().report["jobs"] if job["kind"] == "check"]
    assert [job["status"] for job in checks] == ["failed"] * 4
