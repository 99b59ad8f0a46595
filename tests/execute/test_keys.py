"""What is built again, and what is not."""

import os
from argparse import ArgumentParser
from dataclasses import replace

import pytest

from linkmatrix.cli import main, options
from linkmatrix.execute import cache
from linkmatrix.spec.model import Build

CHAIN = """
builds:
  low:
    image: base
    source: {dir: low}
    run: grep -v '^#' low.txt > "$OUT/low.txt"
  middle: {image: base, needs: [low], run: 'echo constant > "$OUT/middle.txt"'}
  top: {image: base, needs: [middle], run: 'cp "$OUT_LOW/low.txt" "$OUT"'}
tests:
  reads: {needs: [top], run: 'cat "$OUT_TOP/low.txt"'}
"""


@pytest.fixture
def chain(project):
    project.matrix(CHAIN)
    project.write("low/low.txt", "first\n")
    return project


def test_a_second_run_builds_nothing_but_tests_again(chain, on_each_engine):
    assert chain.run().built == ["low", "middle", "top"]
    os.utime(chain.folder / "low/low.txt")
    again = chain.run()
    assert (again.status, again.built, again.job("reads")["cached"]) == (0, [], False)


def test_a_change_reaches_an_indirect_need_past_an_identical_output(chain, on_each_engine):
    chain.run()
    chain.write("low/low.txt", "other\n")
    ran = chain.run()
    assert ran.built == ["low", "middle", "top"]
    assert chain.log(ran.job("reads")) == "other\n"


def test_a_rebuild_with_identical_output_stops_there(chain, in_docker):
    chain.run()
    chain.write("low/low.txt", "first\n# a comment\n")
    assert chain.run().built == ["low"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{run: 'true'}", "{run: 'true; true'}"),
        ("{run: 'true', env: {A: x}}", "{run: 'true', env: {A: y}}"),
        ("{run: 'true'}", "{run: 'true', network: true}"),
        ("{run: 'true'}", "{run: 'true', keep_tree: true}"),
    ],
)
def test_whatever_decides_a_result_is_in_its_key(project, before, after):
    for build in (before, after):
        project.matrix(f"builds: {{it: {build}}}")
        assert project.run().built == ["it"]


def test_limits_are_not_in_the_key(project):
    project.matrix("builds: {it: {run: 'true'}}")
    project.run()
    project.matrix("builds: {it: {run: 'true', cpus: 1, timeout: 5m}}")
    assert project.run().built == []


def test_another_image_builds_again(in_docker):
    in_docker.write(
        "matrix.yaml",
        """
        version: 1
        axes: {only: [one]}
        images: {base: {debian: trixie}, own: {build: image, from: base}}
        builds: {it: {image: own, run: 'echo "$FLAVOUR"'}}
        """,
    )
    for flavour in ("plain", "spicy"):
        in_docker.write("image/Dockerfile", f"FROM anything\nENV FLAVOUR={flavour}\n")
        ran = in_docker.run()
        assert (ran.built, in_docker.log(ran.job("it"))) == (["it"], f"{flavour}\n")


def test_another_compiler_on_the_hosts_path_builds_again(project, monkeypatch):
    project.matrix("builds: {it: {run: 'true'}}")
    monkeypatch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")
    project.run()
    project.write("bin/nvcc", "#!/bin/sh\n").chmod(0o755)
    assert project.run().built == ["it"]


def test_a_failure_runs_again(project):
    project.matrix("builds: {it: {run: 'exit 1'}}")
    assert [project.run().built, project.run().built] == [["it"], ["it"]]


def test_an_older_pass_does_not_answer_after_a_rebuild_failed(project):
    project.matrix(f"builds: {{it: {{run: 'test ! -e {project.folder}/broken'}}}}")
    assert project.run().status == 0
    project.write("broken", "")
    assert [project.run("--no-cache").status, project.run().status] == [1, 1]


def test_refresh_builds_again_only_what_uses_the_network(project):
    project.matrix("builds: {online: {run: 'true', network: true}, offline: {run: 'true'}}")
    project.run()
    assert project.run("--refresh").built == ["online"]
    assert project.run("--no-cache").built == ["offline", "online"]


def test_a_damaged_output_is_built_again(chain, on_each_engine):
    chain.run()
    for stored in chain.store.rglob("middle.txt"):
        stored.write_text("damaged")
    ran = chain.run()
    assert (ran.status, ran.built) == (0, ["middle"])


def test_the_reports_and_store_inside_a_source_do_not_change_it(project):
    project.store = project.folder / "store"
    project.matrix("builds: {it: {source: {dir: .}, run: 'ls -A'}}")
    assert project.run().built == ["it"]
    assert [project.run().built, project.run().built] == [[], []]


def test_caches_last_but_start_empty_with_no_cache(on_each_engine):
    project = on_each_engine
    script = 'echo x >> "$CACHE_TALLY/n"; wc -l < "$CACHE_TALLY/n"'

    def count(salt, *flags):
        project.matrix(f"builds: {{it: {{image: base, caches: [tally], run: '{script} #{salt}'}}}}")
        return project.log(project.run(*flags).job("it")).strip()

    assert [count(1), count(2), count(3, "--no-cache"), count(4)] == ["1", "2", "1", "3"]


def test_a_cached_check_notices_that_a_library_of_the_host_is_gone(project):
    outside = project.folder / "outside"
    project.write("outside/f.c", "int f(void) { return 0; }")
    project.write("app/app.c", "int f(void); int main(void) { return f(); }")
    assert os.system(f"gcc -shared -o {outside}/libf.so {outside}/f.c") == 0
    flags = f"-L{outside} -lf -Wl,-rpath,{outside}"
    project.write("app/flags", flags.replace("/", "%"))  # with no path, the build stays cached
    project.matrix("""
        builds: {app: {source: {dir: app}, run: gcc app.c -o "$OUT/app" $(tr % / <flags)}}
        checks: {links: {build: app}}
        """)
    assert project.run().status == 0
    assert project.run().job("links")["cached"]
    (outside / "libf.so").unlink()
    assert "libf.so" in project.run().job("links")["reason"]


def test_source_replaces_every_job_of_that_origin(project):
    project.matrix("""
        builds:
          one: {source: {dir: old}, run: cat name}
          two: {source: {dir: old, ignore: [x]}, run: cat name}
          apart: {source: {dir: apart}, run: cat name}
        """)
    for name in ("old", "new", "apart"):
        project.write(f"{name}/name", name)
    ran = project.run("--source", "one=new")
    assert [project.log(ran.job(n)) for n in ("one", "two", "apart")] == ["new", "new", "apart"]
    assert "--source one=" in ran.report["cells"][0]["rerun"]
    assert project.run("--source", "oen=new").status == 2


def test_a_build_for_another_kind_of_host_is_another_build(project):
    project.write("hosts.yaml", "hosts: {here: {engine: host, labels: [avx2, avx512]}}")
    for label in ("avx2", "avx512"):
        project.matrix(
            f"builds: {{it: {{requires: [{label}], run: 'echo ran >> {project.folder}/n'}}}}"
        )
        assert main(["run", "--hosts", "hosts.yaml", "--store", str(project.store)]) == 0
    assert (project.folder / "n").read_text().split() == ["ran", "ran"]


def test_an_untrusted_build_cannot_reach_another_through_their_cache(project):
    project.matrix("""
        builds:
          head: {caches: [c], run: 'touch $CACHE_C/taint'}
          trusted: {caches: [c], run: 'test ! -e $CACHE_C/taint'}
        """)
    parser = ArgumentParser()
    options.add_matrix_options(parser)
    options.add_run_options(parser)
    args = parser.parse_args(project.words("-j", "1")[1:])
    with options.runner_from(args) as runner:
        run, _ = runner.run(options.plan_from(args), trusted=False)
    assert [(job.name, job.status) for job in run.jobs] == [
        ("head", "passed"),
        ("trusted", "passed"),
    ]
    assert not list(project.store.rglob("taint"))


class BuildWithFlavour(Build):
    flavour: str


@pytest.mark.parametrize("left_out", [False, True])
def test_a_new_job_key_enters_the_cache_key_unless_it_is_left_out(project, monkeypatch, left_out):
    if left_out:
        monkeypatch.setattr(cache, "NOT_IN_KEY", cache.NOT_IN_KEY | {"flavour"})
    project.matrix("builds: {it: {run: 'true'}}")
    parser = ArgumentParser()
    options.add_matrix_options(parser)
    options.add_run_options(parser)
    args = parser.parse_args(project.words()[1:])
    plan = options.plan_from(args)

    def is_cached(flavour):
        (job,) = plan.jobs
        job = replace(job, spec=BuildWithFlavour(run=job.spec.run, flavour=flavour))
        with options.runner_from(args) as runner:
            run, _ = runner.run(replace(plan, jobs=(job,)))
        return run.jobs[0].cached

    assert [is_cached(each) for each in ("sweet", "sweet", "sour")] == [False, True, left_out]
