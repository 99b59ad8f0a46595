"""What a job sees."""

import os

from linkmatrix.store.tree import SOURCE_DATE_EPOCH


def test_a_job_sees_its_variables_as_text_and_nothing_else(on_each_engine, monkeypatch):
    project = on_each_engine
    monkeypatch.setenv("SECRET", "of the caller")
    project.matrix("""
        axes: {seen: ["$(touch x); `id` 'q' [red]"], hidden: [1]}
        builds: {it: {image: base, uses: [seen], env: {EXTRA: "010"}, cpus: 1, run: env}}
        """)
    seen = dict(line.split("=", 1) for line in project.log(project.run().job("it")).splitlines())
    assert seen["SEEN"] == "$(touch x); `id` 'q' [red]"
    assert (seen["EXTRA"], seen["JOBS"], seen["PWD"]) == ("010", "1", seen["SRC"])
    promised = {"SEEN", "EXTRA", "JOBS", "SRC", "OUT", "SOURCE_DATE_EPOCH", "HOME", "PATH"}
    assert set(seen) - {"PWD", "SHLVL", "_", "HOSTNAME"} == promised


def test_src_is_a_private_copy_with_constant_times(on_each_engine):
    project = on_each_engine
    project.write("code/deep/file", "mine")
    project.matrix("""
        tests:
          it:
            image: base
            source: {dir: code}
            run: find . -printf '%Ts\\n' | sort -u; cat deep/file; echo changed > deep/file
        """)
    for _ in range(2):
        assert project.log(project.run().job("it")) == f"{SOURCE_DATE_EPOCH}\nmine"
    assert (project.folder / "code/deep/file").read_text() == "mine"


def test_a_need_lies_where_it_was_built(on_each_engine):
    on_each_engine.matrix("""
        builds: {my-lib: {image: base, run: 'echo "$OUT" > "$OUT/prefix"'}}
        tests: {it: {needs: [my-lib], run: 'test "$(cat "$OUT_MY_LIB/prefix")" = "$OUT_MY_LIB"'}}
        """)
    assert on_each_engine.run().status == 0


def test_each_job_gets_its_own_copy_of_a_kept_tree(on_each_engine):
    on_each_engine.write("code/file", "")
    on_each_engine.matrix("""
        builds: {lib: {image: base, keep_tree: true, run: touch object}}
        tests:
          in-place: {needs: [lib], run: 'test "$TREE_LIB" = "$SRC"; rm object'}
          beside: {needs: [lib], source: {dir: code}, run: 'rm file "$TREE_LIB/object"'}
        """)
    assert [on_each_engine.run().status for _ in range(2)] == [0, 0]


def test_a_container_is_the_callers_with_no_network_and_read_only_needs(in_docker):
    in_docker.matrix("""
        builds: {lib: {image: base, run: 'true'}}
        tests:
          it:
            needs: [lib]
            run: |
              echo "$(id -u) $SRC $OUT_LIB" $(ls /sys/class/net | grep -E '^(lo|e)')
              df --output=size -BG /dev/shm | tail -1
              touch "$OUT_LIB/x" || true
        """)
    said = in_docker.log(in_docker.run().job("it")).splitlines()
    assert said[0] == f"{os.getuid()} /src /opt/linkmatrix/lib lo"
    assert said[1].strip() == "2G"
    assert "Read-only file system" in said[2]


def test_the_report_of_the_host_engine_says_that_nothing_was_isolated(project):
    project.matrix("tests: {it: {image: base, run: 'true'}}")
    assert [job["kind"] for job in project.run().report["jobs"]] == ["test"]
    assert "nothing was isolated" in (project.folder / "reports/latest/summary.md").read_text()


def test_a_tests_files_are_kept_but_not_its_links(project):
    project.matrix("tests: {it: {run: 'cd $RESULTS; echo 1 > data; ln -s /etc/passwd link'}}")
    project.run()
    assert [path.name for path in project.folder.glob("reports/latest/files/*/*")] == ["data"]


def test_a_job_without_trees_gets_none_and_is_not_rebuilt_for_one(in_docker):
    for content in ("one", "two"):
        in_docker.matrix(f"""
            builds:
              lib: {{image: base, keep_tree: true, run: echo {content} > object}}
              with: {{image: base, needs: lib, run: 'test -f "$TREE_LIB/object"'}}
              bare: {{image: base, needs: lib, trees: false, run: 'test -z "${{TREE_LIB-}}`ls`"'}}
            """)
        ran = in_docker.run()
        assert ran.status == 0
    assert ran.built == ["lib", "with"]
