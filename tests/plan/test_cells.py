import pytest

from linkmatrix.errors import InputError
from linkmatrix.plan.select import cell_condition


def ids(plan):
    return [cell.id for cell in plan.cells]


def test_a_conditional_axis_multiplies_only_its_cells(plan_of):
    plan = plan_of("axes: {a: [x, y], b: {values: [1, 2], when: a == 'y'}, c: [12.10]}")
    assert ids(plan) == ["a=x,c=12.10", "a=y,b=1,c=12.10", "a=y,b=2,c=12.10"]
    assert plan.axes == ("a", "b", "c")
    assert plan.warnings == ()


def test_every_cell_left_out_keeps_its_reason(plan_of):
    text = """
        axes: {a: [1, 2, 3, 4, 5, 6]}
        exclude:
          - {a: 1, reason: too old}
          - when: a < "3"
        profiles: {default: {axes: {a: [4, 5, 6]}, where: a != "4"}}
    """
    plan = plan_of(text, where="a == 6")
    assert ids(plan) == ["a=6"]
    assert {left.values["a"]: left.reason for left in plan.excluded} == {
        "1": "too old",
        "2": 'excluded at matrix.yaml:5: a < "3"',
        "3": "profile default keeps only a 4, 5, 6",
        "4": 'profile default keeps only a != "4"',
        "5": "--where keeps only a == 6",
    }


def test_include_extends_the_product_but_not_the_cells_that_it_adds(plan_of):
    plan = plan_of("""
        axes: {os: [deb, rpm], cc: [gcc]}
        include:
          - {opt: O2}
          - {os: rpm, opt: O3}
          - {os: bsd}
          - {os: bsd, opt: Os}
    """)
    assert {cell.id: cell.values for cell in plan.cells} == {
        "os=deb,cc=gcc": {"os": "deb", "cc": "gcc", "opt": "O2"},
        "os=rpm,cc=gcc": {"os": "rpm", "cc": "gcc", "opt": "O3"},
        "os=bsd": {"os": "bsd"},
        "os=bsd,opt=Os": {"os": "bsd", "opt": "Os"},
    }


def test_only_an_include_that_names_every_axis_brings_an_excluded_cell_back(plan_of):
    plan = plan_of("""
        axes: {a: [x, y], b: [1, 2], c: {values: [3], when: a == "x"}}
        exclude: [{a: y}]
        include:
          - {a: y, note: partial}
          - {a: y, b: 2}
    """)
    assert ids(plan) == ["a=x,b=1,c=3", "a=x,b=2,c=3", "a=y,b=2"]
    assert [left.values for left in plan.excluded] == [{"a": "y", "b": "1"}]
    assert len(plan.warnings) == 1
    assert ":5: this include entry is unused" in plan.warnings[0]


def test_a_cell_included_twice_is_refused(plan_of):
    with pytest.raises(InputError, match=":5: this include entry repeats the cell of line 4"):
        plan_of("axes: {a: x}\ninclude:\n- {a: y}\n- {a: y}")


MATRICES = """
    matrices:
      one: {axes: {a: [1, 2]}}
      two: {axes: {b: [1, 2]}, include: [{b: 2, extra: e}]}
    profiles:
      few: {axes: {a: 1}}
      second: {matrices: two}
"""


def test_a_profile_narrows_only_the_cells_that_have_the_axis(plan_of):
    plan = plan_of(MATRICES, profile="few")
    assert ids(plan) == ["matrix=one,a=1", "matrix=two,b=1", "matrix=two,b=2"]
    assert plan.axes == ("matrix", "a", "b")
    assert ids(plan_of(MATRICES, profile="second")) == ["matrix=two,b=1", "matrix=two,b=2"]


def test_only_the_default_profile_may_be_missing(plan_of):
    assert plan_of(MATRICES).profile_name is None
    assert len(plan_of(MATRICES, profile="default").cells) == 4
    with pytest.raises(InputError, match="unknown profile 'secnod'; did you mean 'second'"):
        plan_of(MATRICES, profile="secnod")


@pytest.mark.parametrize("where", ["matrix in ['one', 'tow']", "matrx == 'one'", "", "a =="])
def test_a_mistaken_where_is_bad_input(plan_of, where):
    with pytest.raises(InputError, match=r"^--where: "):
        plan_of(MATRICES, where=where)


AWKWARD = r"""
    axes:
      a: ["1", "1,b=2", "1%2Cb=2", "]", "\"\\\n", "", "$(x) ${a}"]
      b: {values: [2], when: a == "1"}
    include: [{a: new}, {a: new, b: 2}, {a: new, c: 3}, {a: "]", b: 9}, {b: 9}]
"""


@pytest.mark.parametrize("text", [AWKWARD, MATRICES], ids=["awkward", "matrices"])
def test_each_cell_has_its_own_id_and_a_condition_that_selects_it_alone(plan_of, text):
    plan = plan_of(text)
    assert len(set(ids(plan))) == len(plan.cells)
    for cell in plan.cells:
        assert plan_of(text, where=cell_condition(plan, cell)).cells == (cell,)


@pytest.mark.parametrize(
    ("entry", "warning"),
    [
        ("tests: {t: {run: x, when: \"layer in ['mpi', 'rocm']\"}}", "no value 'rocm'"),
        ("tests: {t: {run: x, requires: {name: g, when: layer == 'rocm'}}}", "'rocm'"),
        ("tests: {t: {run: x, when: not defined(layer)}}", "no cell has tests.t"),
        ("exclude: [{when: layer == 'rocm'}]", "no value 'rocm'"),
        ("exclude: [{layer: mpi, when: layer == 'cuda'}]", "exclude entry is unused"),
        ("include: [{layre: mpi, x: y}]", "did you mean 'layer'"),
        ("profiles: {default: {where: not defined(layer)}}", "no cell is selected"),
        (
            "tests: {t: {run: x, when: layer == 'mpi'}}\n"
            "known_failures: [{job: t, when: layer == 'cuda', match: m, reason: r}]",
            "known failure is unused",
        ),
    ],
)
def test_what_can_never_apply_is_warned_of(plan_of, entry, warning):
    assert warning in plan_of("axes: {layer: [mpi, cuda]}\n" + entry).warnings[0]


def test_a_job_that_only_another_profile_has_is_no_mistake(plan_of):
    plan = plan_of("axes: {a: [1, 2]}\ntests: {t: {run: x, when: a == 2}}", where="a == 1")
    assert (plan.jobs, plan.warnings) == ((), ())


def test_a_vast_product_is_refused_before_it_is_made(plan_of):
    axes = "".join(f"  a{n}: {list(range(400))}\n" for n in range(9))
    with pytest.raises(InputError, match=r":4: .*limit of 100,000 cells"):
        plan_of("axes:\n" + axes)
