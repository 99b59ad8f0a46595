import json
import random

import pytest

from linkmatrix.errors import InputError
from linkmatrix.plan.select import narrow

STACK = """
    axes:
      layer: [tcp, cuda]
      cuda: [12.9, 13.2]
      cuarch: {values: [sm_80, sm_90], when: layer == "cuda"}
    images:
      base: {debian: trixie}
      mpi: {build: images/mpi, from: base, args: {CUDA: "${cuda}"}}
      unused: {ref: other}
    tests:
      speed:
        needs: [links, app]
        requires: ["gpu:${cuarch}", {name: rdma, when: layer == "tcp"}]
        run: echo ${layer} $${x}
      smoke: {needs: mpi, uses: [], run: x}
    checks:
      links: {build: app, image: base, uses: [], library_path: ["$ORIGIN", "$${ORIGIN}"]}
      kernels: {build: app, needs: mpi, when: defined(cuarch), cuarch: "${cuarch}"}
    builds:
      app: {image: mpi, needs: mpi, uses: [layer, cuarch], run: x}
      mpi: {image: mpi, uses: [], run: x}
    known_failures:
      - {job: smoke, when: layer == "tcp", match: "CUDA ${cuda}", reason: r}
"""
TCP = "[layer=tcp,cuda=12.9]"
GPU = "[layer=cuda,cuda=13.2,cuarch=sm_90]"


def by_id(plan):
    return {job.id: job for job in plan.jobs}


def test_a_job_is_told_apart_by_its_image_but_sees_only_its_uses(plan_of):
    jobs = by_id(plan_of(STACK))
    assert [job for job in jobs if job.startswith(("image", "build:mpi"))] == [
        "image:base",
        "image:mpi[cuda=12.9]",
        "build:mpi[cuda=12.9]",
        "image:mpi[cuda=13.2]",
        "build:mpi[cuda=13.2]",
    ]
    assert jobs["image:mpi[cuda=13.2]"].spec.args == {"CUDA": "13.2"}
    assert jobs["image:mpi[cuda=13.2]"].image == "image:base"
    assert jobs["build:app" + TCP].variables == {"layer": "tcp"}
    assert jobs["build:app" + GPU].variables == {"layer": "cuda", "cuarch": "sm_90"}


def test_a_test_or_check_takes_the_image_of_its_first_build(plan_of):
    jobs = by_id(plan_of(STACK))
    assert jobs["test:speed" + TCP].image == "image:mpi[cuda=12.9]"
    assert jobs["check:kernels" + GPU].image == "image:mpi[cuda=13.2]"
    assert jobs["check:kernels" + GPU].needs == ("build:app" + GPU, "build:mpi[cuda=13.2]")


def test_requires_drops_the_items_that_do_not_apply(plan_of):
    jobs = by_id(plan_of(STACK))
    assert jobs["test:speed" + TCP].requires == ("rdma",)
    assert jobs["test:speed" + GPU].requires == ("gpu:sm_90",)


def test_run_and_other_dollars_stay_as_typed(plan_of):
    jobs = by_id(plan_of(STACK))
    assert jobs["test:speed" + TCP].spec.run == "echo ${layer} $${x}"
    assert jobs["check:links" + TCP].spec.library_path == ("$ORIGIN", "${ORIGIN}")


def test_a_known_failure_of_a_shared_job_belongs_to_its_own_cells(plan_of):
    known = plan_of(STACK).known_failures
    assert {key: [entry.match for entry in entries] for key, entries in known.items()} == {
        ("layer=tcp,cuda=12.9", "test:smoke[cuda=12.9]"): ["CUDA 12.9"],
        ("layer=tcp,cuda=13.2", "test:smoke[cuda=13.2]"): ["CUDA 13.2"],
    }


def test_typed_fields_and_names_are_read_after_filling_in(plan_of):
    plan = plan_of(r"""
        axes: {n: [2], text: ["${n}"]}
        images: {gcc-2: {ref: gcc}}
        builds: {lib-2: {run: x, uses: []}}
        tests:
          t:
            image: gcc-${n}
            needs: lib-${n}
            uses: []
            timeout: 1h${n}m
            memory: ${n}GiB
            cpus: ${n}.5
            env: {"A${n}": "${text}"}
            metrics: {m: {pattern: '(?P<value>\d)\${2}', unit: "${n}s"}}
            run: x
    """)
    job = plan.jobs[-1]
    assert (job.image, job.needs, job.variables) == ("image:gcc-2", ("build:lib-2",), {})
    assert (job.spec.timeout, job.spec.memory, job.spec.cpus) == (3720, 2 * 2**30, 2.5)
    assert job.spec.env == {"A2": "${n}"}
    assert job.spec.metrics["m"].pattern == r"(?P<value>\d)\${2}"


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("timeout: ${a}", "builds.b.timeout: 'PATH' is not a time"),
        ("image: ${a}", "unknown image 'PATH'"),
        ("needs: ${a}", "unknown job 'PATH'"),
        ("uses: ${a}", "unknown variable 'PATH'"),
        ("env: {X: '${c}'}", "the cell a=PATH has no variable 'c'"),
        ("env: {'${a}': x}", "builds.b.env: env cannot set PATH"),
        ("env: {A: other}", "builds.b: env A would hide the variable a=PATH"),
    ],
)
def test_a_mistake_that_only_a_cell_shows_still_has_its_line(plan_of, field, message):
    with pytest.raises(InputError, match=f":7: {message}"):
        plan_of(f"axes: {{a: PATH}}\ninclude: {{a: z, c: 1}}\nbuilds:\n b:\n  run: x\n  {field}")


def test_a_cycle_through_a_filled_in_name_is_refused(plan_of):
    with pytest.raises(InputError, match="cycle of dependencies: b -> b"):
        plan_of("axes: {a: b}\nbuilds: {b: {run: x, needs: '${a}'}}")


def test_narrowing_keeps_what_the_chosen_jobs_depend_on(plan_of):
    whole = plan_of(STACK)
    plan = narrow(whole, kinds=["check"], cell_ids=["layer=tcp,cuda=12.9"])
    kept = ["image:base", "image:mpi[cuda=12.9]", "build:mpi[cuda=12.9]"]
    kept += ["build:app" + TCP, "check:links" + TCP]
    assert list(by_id(plan)) == list(plan.cells[0].jobs) == kept
    assert (len(plan.cells), len(plan.excluded), plan.known_failures) == (1, 5, {})
    assert narrow(whole) == whole
    with pytest.raises(InputError, match="did you mean 'build'"):
        narrow(whole, kinds=["builds"])


def random_builds(generator):
    def condition():
        name, value = generator.choice("abc"), generator.choice("12")
        return generator.choice([f"{name} == {value}", f"{name} != {value}", "not defined(c)"])

    builds = {}
    for name in "pqrst":
        earlier = generator.sample(list(builds), min(len(builds), generator.randint(0, 2)))
        split = generator.randint(0, 1)
        builds[name] = {
            "run": "x",
            "when": generator.choice(["true", condition()]),
            "uses": generator.sample("abc", generator.randint(0, 2)),
            "needs": earlier[:split],
            "optional_needs": earlier[split:],
            "requires": [{"name": "gpu", "when": condition()}] * generator.randint(0, 1),
        }
    return builds


def essences(builds, cell):
    """All that each of a cell's jobs depends on, worked out with no sharing."""

    def holds(text):
        if text in ("true", "not defined(c)"):
            return text == "true" or "c" not in cell
        name, operator, value = text.split()
        return (cell.get(name) == value) == (operator == "==")

    found = {}
    for name, build in builds.items():
        if holds(build["when"]) and all(need in found for need in build["needs"]):
            needs = [found[n] for n in build["needs"] + build["optional_needs"] if n in found]
            requires = [item["name"] for item in build["requires"] if holds(item["when"])]
            found[name] = (name, *map(cell.get, build["uses"]), tuple(needs), tuple(requires))
    return found


def test_cells_share_a_job_exactly_when_nothing_about_it_differs(plan_of):
    axes = "axes: {a: [1, 2, 3], b: [1, 2], c: {values: [1, 2], when: a != 1}}\n"
    for seed in range(120):
        builds = random_builds(random.Random(seed))
        text = f"{axes}builds: {json.dumps(builds)}"
        plan = plan_of(text)
        jobs, pairs = by_id(plan), set()
        for cell in plan.cells:
            expected = essences(builds, cell.values)
            assert sorted(jobs[job].name for job in cell.jobs) == list(expected), seed
            for place, job in enumerate(cell.jobs):
                assert set(jobs[job].needs) <= set(cell.jobs[:place]), seed
                assert jobs[job].requires == expected[jobs[job].name][-1], seed
                pairs.add((job, expected[jobs[job].name]))
        assert len(pairs) == len(jobs) == len({essence for _, essence in pairs}), seed
        assert plan_of(text, where="a == 3").cells == plan.cells[-4:], seed
