import json

import pytest

from linkmatrix.cli import main
from linkmatrix.workflows.reproduce import differences

FAULTS = {
    "timestamp": ("date +%T.%N > $OUT/f", "a timestamp"),
    "epoch": ("date +%s > $OUT/f", "a timestamp"),
    "path": ("echo built in $(mktemp -u) on 2020-01-01 > $OUT/f", "a temporary path"),
    "jobs": ("echo make -j$JOBS on 2020-01-01 > $OUT/f", "the job count"),
    "order": (
        "touch a b; ar rcD $OUT/f $( ((JOBS > $(nproc))) && echo a b || echo b a )",
        "archive order",
    ),
    "tar": ("touch a; tar cf $OUT/f a", "a timestamp on the archive's members"),
    "gzip": ("echo a > a; gzip -c a > $OUT/f", "a timestamp in the gzip header"),
    "extra": ("((JOBS > $(nproc))) || touch $OUT/f", "only the"),
    "mode": ("touch $OUT/f; ((JOBS > $(nproc))) || chmod +x $OUT/f", "its kind"),
    "noise": ("head -c 3 /dev/urandom > $OUT/f", "unknown"),
}


def reproduce(project, capfd, *options):
    status = main(["reproduce", *project.words("--json", *options)[1:]])
    return status, {build["name"]: build for build in json.loads(capfd.readouterr().out)["builds"]}


def test_each_kind_of_difference_is_named(project, capfd):
    scripts = {name: {"run": script} for name, (script, _) in FAULTS.items()}
    steady = {"run": "date -d @$SOURCE_DATE_EPOCH > $OUT/f; echo $OUT >> $OUT/f"}
    project.matrix(f"builds: {json.dumps({**scripts, 'steady': steady})}")
    status, builds = reproduce(project, capfd)
    assert (status, builds.pop("steady")["reproducible"]) == (1, True)
    for name, (_, cause) in FAULTS.items():
        (difference,) = builds[name]["differences"]
        assert (difference["file"], builds[name]["reproducible"]) == ("f", False)
        assert difference["cause"].startswith(cause), name


def test_the_second_build_has_another_host_name_and_empty_caches(in_docker, capfd):
    in_docker.matrix("""
        builds:
          named: {image: base, run: echo $HOSTNAME > $OUT/f}
          cached: {image: base, caches: [c], run: 'ls $CACHE_C > $OUT/f; touch $CACHE_C/used'}
        """)
    status, builds = reproduce(in_docker, capfd)
    assert (status, builds["cached"]["reproducible"]) == (1, True)
    assert builds["named"]["differences"][0]["cause"].startswith("the host name")


@pytest.mark.parametrize(("text", "status"), [("builds: {it: {run: 'false'}}", 1), ("", 3)])
def test_what_was_not_built_is_not_reproducible(project, capfd, text, status):
    project.matrix(text)
    ended, builds = reproduce(project, capfd)
    assert (ended, any(build["reproducible"] for build in builds.values())) == (status, False)


@pytest.mark.parametrize(
    "other",
    [
        "{requires: omnipath, run: 'true'}}",
        "{run: 'echo no; false'}}\nknown_failures: [{job: other, match: no, reason: old}]",
    ],
)
def test_one_build_that_was_never_compared_is_no_pass(project, capfd, other):
    project.matrix(f"builds: {{it: {{run: 'true'}}, other: {other}")
    status, builds = reproduce(project, capfd)
    assert (status, builds["it"]["reproducible"]) == (3, True)


def test_nvccs_temporary_names_are_recognised(images, tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k() {}")
    images.run("cuda", "for d in a b; do mkdir $d; nvcc -c k.cu -o $d/k.o; done", tmp_path)
    (difference,) = differences(tmp_path / "a", tmp_path / "b")
    assert difference.cause.startswith("nvcc's temporary names")


def test_the_second_build_never_stands_in_for_the_first(on_each_engine, capfd):
    project = on_each_engine
    project.matrix("builds: {it: {image: base, run: echo -j$JOBS > $OUT/f}}")
    before = project.run().job("it")["output"]
    assert [reproduce(project, capfd)[0] for _ in range(2)] == [1, 1]
    assert project.run().job("it")["output"] == before


def test_the_latest_report_is_red_for_a_build_that_differs(project, capfd):
    project.matrix("""
        axes: {x: [steady, not]}
        profiles: {default: {require: [gpu]}}
        builds: {it: {run: 'test $X = steady || echo $JOBS > $OUT/f'}}
        """)
    reproduce(project, capfd)
    report = json.loads((project.folder / "reports/latest/report.json").read_text())
    assert [cell["status"] for cell in report["cells"]] == ["passed", "failed"]
    assert (report["status"], report["totals"]["failed"], report["errors"]) == ("failed", 1, [])


def test_require_is_refused_since_no_test_runs(project):
    project.matrix("builds: {it: {run: 'true'}}")
    assert main(["reproduce", *project.words("--require", "gpu")[1:]]) == 2
