import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from linkmatrix.errors import InputError
from linkmatrix.plan.shards import github_matrix, gitlab_matrix, parse_shard, shard

STACK = """
axes: {mode: [a, b, c, d], ucx: [no, yes], app: [1, 2, 3], layer: [x, y]}
builds:
  scripts: {uses: [], run: x}
  ucx: {when: ucx == "yes", uses: [], run: x}
  mpi: {uses: [mode, ucx], needs: scripts, optional_needs: ucx, run: x}
  app: {uses: app, needs: mpi, run: x}
tests:
  ring: {needs: app, run: x}
"""


def shards(plan, count):
    return [shard(plan, index, count) for index in range(1, count + 1)]


def repeated(parts):
    times = Counter(job.id for part in parts for job in part.jobs)
    return {job.name for part in parts for job in part.jobs if times[job.id] > 1}


@pytest.mark.parametrize("seed", range(15))
def test_every_cell_is_in_one_shard_with_all_its_jobs(plan_of, seed):
    chance = random.Random(seed)
    builds = "".join(
        f"  b{n}: {{uses: {chance.sample('abc', chance.randint(0, 2))}, run: x, "
        f"needs: {[f'b{m}' for m in range(n) if chance.random() < 0.3]}, "
        f"cost: {chance.choice(['1s', '1m', '1h'])}}}\n"
        for n in range(4)
    )
    plan = plan_of("axes: {a: [1, 2, 3], b: [1, 2], c: [1, 2, 3, 4]}\nbuilds:\n" + builds)
    parts = shards(plan, chance.randint(1, 9))
    placed = [pair for part in parts for pair in zip(part.shard.positions, part.cells, strict=True)]
    assert sorted(placed, key=lambda pair: pair[0]) == list(enumerate(plan.cells))
    assert len({part.shard.plan for part in parts}) == 1
    for part in parts:
        assert {job.id for job in part.jobs} == {job for cell in part.cells for job in cell.jobs}
        assert len(part.cells) + len(part.excluded) == len(plan.cells)


@pytest.mark.parametrize("count", [2, 4, 8])
def test_builds_that_many_cells_share_do_not_weld_them_into_one_shard(plan_of, count):
    parts = shards(plan_of(STACK), count)
    assert [len(part.cells) for part in parts] == [48 // count] * count
    assert repeated(parts) <= {"scripts", "ucx"}


def test_a_costly_build_is_not_repeated_to_fill_idle_shards(plan_of):
    parts = shards(plan_of(STACK.replace("mpi: {", "mpi: {cost: 20m, ")), 24)
    assert [len(part.cells) for part in parts] == [6] * 8 + [0] * 16
    assert "mpi" in repeated(shards(plan_of(STACK.replace("mpi: {", "mpi: {cost: 1s, ")), 24))


@pytest.mark.parametrize(("costly", "cheap"), [("a", "b"), ("b", "a")])
def test_of_two_builds_that_cross_the_cheaper_is_repeated(plan_of, costly, cheap):
    plan = plan_of(f"""
        axes: {{a: [1, 2], b: [1, 2]}}
        builds:
          cheap: {{uses: {cheap}, run: x}}
          costly: {{uses: {costly}, cost: 10m, run: x}}
        """)
    assert repeated(shards(plan, 2)) == {"cheap"}


def test_shards_are_balanced_by_cost_and_not_by_cells(plan_of):
    plan = plan_of("""
        axes: {minutes: [10m, 11m, 9m, 30m]}
        builds: {b: {cost: "${minutes}", run: x}}
        """)
    assert [[cell.id for cell in part.cells] for part in shards(plan, 2)] == [
        ["minutes=30m"],
        ["minutes=10m", "minutes=11m", "minutes=9m"],
    ]


def test_the_split_and_its_digest_are_the_same_in_another_process_and_folder(plan_of, tmp_path):
    plan = plan_of(STACK)
    (tmp_path / "elsewhere").mkdir()
    plan.file.rename(tmp_path / "elsewhere/m.yaml")
    script = (
        "from pathlib import Path; from linkmatrix.spec import matrix;"
        "from linkmatrix.plan import planner, shards;"
        "print(shards.shard(planner.make_plan(matrix.load(Path('m.yaml'))), 2, 5).shard)"
    )
    said = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=tmp_path / "elsewhere",
        env={**os.environ, "PYTHONHASHSEED": "7"},
        text=True,
    )
    assert said == f"{shard(plan, 2, 5).shard}\n"


def test_another_command_selection_excuse_or_count_is_another_plan(plan_of):
    plans = [
        shard(plan_of(STACK), 1, 2),
        shard(plan_of(STACK), 1, 3),
        shard(plan_of(STACK, where='layer == "x"'), 1, 2),
        shard(plan_of(STACK.replace("app, run: x", "app, run: y")), 1, 2),
        shard(plan_of(STACK + "known_failures: [{job: ring, match: m, reason: r}]"), 1, 2),
    ]
    assert len({plan.shard.plan for plan in plans}) == len(plans)


@pytest.mark.parametrize("text", ["0/2", "3/2", "1/0", "1/257", "2", "a/b", "-1/2", "1/2/3", "/"])
def test_a_shard_that_cannot_exist_is_refused(plan_of, text):
    with pytest.raises(InputError, match="shard"):
        shard(plan_of("axes: {a: [1]}"), *parse_shard(text))


def test_a_ci_matrix_keeps_within_the_limits_of_its_system(plan_of):
    plan = plan_of(f"axes: {{a: {list(range(260))}}}")
    assert len(github_matrix(plan, None)["include"]) == 256
    assert (
        len(gitlab_matrix(plan, None)[".linkmatrix-shards"]["parallel"]["matrix"][0]["SHARD"])
        == 200
    )
    with pytest.raises(InputError, match="1 to 200"):
        gitlab_matrix(plan, 201)
    with pytest.raises(InputError, match="no cell is selected"):
        github_matrix(plan_of("axes: {a: [1]}", where="false"), 2)
