"""`<` and `>` between values that have an order in common, and between those that have none."""

import pytest

from linkmatrix.errors import InputError


@pytest.mark.parametrize(
    ("values", "condition", "says"),
    [
        ("sm_70, sm_90", "v >= 90", 'write "sm_90"'),
        ("sm_70, sm_90", "9.0 <= v", 'write "sm_90"'),
        ("sm_70, sm_90", 'v >= "compute_80"', "no order in common"),
        ("sm_90, compute_80", 'not v < "sm_90"', 'v != "compute_80" and'),
        ("70, 90", 'v >= "sm_90"', "no order in common"),
        ("12.9, none", "v >= 13", 'v != "none" and'),
        ("gcc-12, clang-17", 'v >= "gcc-13"', "no order in common"),
        ("Debug, Release", 'v > "Debug"', "no order in common"),
        ("4k, 1M", 'v > "8k"', "no order in common"),
        ("5.0.x", 'v >= "5.0.3"', "no order in common"),
        ("45955e8c4a", "v >= 5", "no order in common"),
        ("0.25, 0.5, 0.75", "v >= 0.5", "as versions.*as decimals"),
        ("1.25, 1.5", "v < 1.5", "as decimals"),
        ("80, 90, 90a, 100", "v >= 9.0", "as compute capabilities"),
        ("8.0, 9.0", "v >= 90", "as compute capabilities"),
        ("gfx908, gfx90a", 'v >= "gfx908"', "as AMD GPUs"),
        ("c++98, c++17", 'v >= "c++17"', "as years"),
        ("98, 11, 17", "v >= 17", "as years"),
        ("12.4, 12.9, 13.0", "v > 12", "whole series"),
        ("12.4, 12.9, 13.0", "v <= 12", "whole series"),
        ("12.4, 12.9, 13.0", "12 < v", "whole series"),
        ("tcp, ucx", 'v == "uxc"', "did you mean 'ucx'"),
        ("debug, release", 'v == "relase"', "did you mean 'release'"),
        ("sm_70, sm_90", 'v == "sm90"', "did you mean 'sm_90'"),
        ("tcp, ucx", 'v in ["tcp, ucx"]', "quotes of its own"),
        ("12.4, 12.9", "v == 12", "did you mean '12.4'"),
        ("gcc-13, clang-17", 'v == "gcc"', "did you mean 'gcc-13'"),
        ("sm_70, sm_90", "v == 90", "did you mean 'sm_90'"),
        ("12.9, 13.0", "v != 13", "did you mean '13.0'"),
        ("cuda, tcp", 'v in ["CUDA", "tcp"]', "did you mean 'cuda'"),
    ],
)
def test_a_condition_that_cannot_mean_what_it_says_is_refused(plan_of, values, condition, says):
    axes = f"axes: {{v: [{values}]}}\n"
    for text in (
        f"tests: {{t: {{run: x, when: '{condition}'}}}}",
        f"tests: {{t: {{run: x, requires: {{name: gpu, when: '{condition}'}}}}}}",
        f"exclude: {{when: '{condition}'}}",
        f"profiles: {{default: {{where: '{condition}'}}}}",
    ):
        with pytest.raises(InputError, match=rf"matrix\.yaml.*{says}"):
            plan_of(axes + text)
    with pytest.raises(InputError, match=f"--where.*{says}"):
        plan_of(axes, where=condition)


@pytest.mark.parametrize(
    ("values", "condition", "kept"),
    [
        ("v1.1, v1.2, 1.10", "v >= 1.2", "v1.2 1.10"),
        ("12.9, 12.10", "v >= 12.9", "12.9 12.10"),
        ("3.8, 3.9, 3.12", "v >= 3.9", "3.9 3.12"),
        ("0.8, 0.25", 'v >= "0.9.0"', "0.25"),
        ("0, 0.25", "v > 0", "0.25"),
        ("9, 11, 12", "v >= 9.4", "11 12"),
        ("12.4, 13.0, 13.2", "v >= 13", "13.0 13.2"),
        ("12.4, 13.0, 13.2", "v < 13", "12.4"),
        ("12.0, 12.4", "v > 12.0", "12.4"),
        ("c++11, c++20", 'v >= "c++17"', "c++20"),
        ("gfx90a, gfx1030", 'v >= "gfx942"', "gfx1030"),
        ("1.1, 1.2", 'v >= "v1.2"', "1.2"),
        ("sm_70, sm_90a, sm_100", 'v >= "SM_90"', "sm_90a sm_100"),
        ("5.0.0rc1, 5.0.0, 5.0.0-1", 'v >= "5.0.0"', "5.0.0 5.0.0-1"),
        ("1.1.1k, 3.0, 5.0.x", "v < 3", "1.1.1k"),
        ("12.9, 13.2, none", 'v != "none" and v >= 13', "13.2"),
        ("12.9, 13.2, none", 'v >= 13 or v == "none"', "13.2 none"),
        ("gcc-9, gcc-13, clang-17", '"gcc" in v and v >= "gcc-13"', "gcc-13"),
    ],
)
def test_values_of_one_form_go_by_version(plan_of, values, condition, kept):
    plan = plan_of(f"axes: {{v: [{values}]}}", where=condition)
    assert [cell.values["v"] for cell in plan.cells] == kept.split()


def test_a_cell_that_the_result_cannot_change_needs_no_order(plan_of):
    plan = plan_of("""
        axes: {cuda: [none, "off", 12.9, 13.2]}
        exclude: [{when: cuda != "none" and cuda < 13}, {cuda: "off"}]
        builds: {b: {run: x, when: cuda != "none"}}
        tests: {t: {run: x, needs: b, when: cuda >= 13, requires: {name: gpu, when: cuda > 12}}}
        known_failures: {job: t, when: cuda >= 13, match: x, reason: y}
        """)
    assert [job.id for job in plan.jobs] == ["build:b[cuda=13.2]", "test:t[cuda=13.2]"]


@pytest.mark.parametrize(
    "pair",
    ["12.8 11.8", "12.10 12.1", "sm_70 sm_75", "sm_90 sm_90a", "ucx ucp", "asan tsan", "c++ c"],
)
def test_a_value_that_is_plainly_another_is_only_warned_of(plan_of, pair):
    value, gone = pair.split()
    plan = plan_of(f"axes: {{v: [{value}]}}\ntests: {{t: {{run: x, when: v == '{gone}'}}}}")
    assert f"v has no value '{gone}'" in plan.warnings[0]
