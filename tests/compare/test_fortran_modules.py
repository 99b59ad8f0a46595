"""An installed module's interface is read from its .mod file."""

import pytest

from linkmatrix.compare.runs import compare

FILES = {
    "grid.f90": """\
module grid
  use iso_c_binding
  implicit none
  private
  public :: cell, mesh, refine, norm, walk, operator(+), depth, levels, grid_version, origin
  integer, parameter :: levels = 4, grid_version = 1
  real :: depth(levels)
  type :: cache
    integer :: hits
  end type
  type :: stamp
    integer :: day
  end type
  type :: cell
    integer :: row, column
  end type
  type(cell), parameter :: origin = cell(0, 0)
  type :: mesh
    type(stamp), private :: made
    type(cache), pointer, private :: kept
  contains
    procedure :: cells
  end type
  interface norm
    module procedure norm_real, norm_whole
  end interface
  interface operator(+)
    module procedure joined
  end interface
  abstract interface
    subroutine visitor(at)
      integer :: at
    end subroutine
  end interface
contains
  subroutine refine(it, weights, factor)
    type(cell) :: it
    real :: weights(max(it%row, 1))
    real, intent(in) :: factor
    continue
  end subroutine
  subroutine walk(visit)
    procedure(visitor) :: visit
  end subroutine
  integer function cells(self)
    class(mesh) :: self
    cells = 1
  end function
  real function norm_real(x)
    real, intent(in) :: x
    norm_real = x
  end function
  real function norm_whole(n)
    integer, intent(in) :: n
    norm_whole = n
  end function
  type(cell) function joined(a, b)
    type(cell), intent(in) :: a, b
    joined = a
  end function
end module
"""
}
MODULE = "gfortran -fsyntax-only -Jout grid.f90"
ADDED = (
    "contains\n  subroutine refine",
    "contains\n  subroutine aa(n)\n    integer n\n  end subroutine\n  subroutine refine",
)
SWAP = ("row, column", "column, row")


@pytest.fixture(scope="module")
def base(builds):
    return builds.make(MODULE, FILES)


@pytest.mark.parametrize(
    ("edit", "shown"),
    [
        (SWAP, "component 1 was 'row: integer(4)' and is 'column: integer(4)'"),
        (("real, intent(in) :: factor", "real(8), intent(in) :: factor"), "'factor: real(8) in'"),
        (("intent(in) :: factor", "value :: factor"), "'factor: real(4) value'"),
        (("walk(visit)", "walk(visit, n)\n    integer n"), "walk: argument 2 was absent"),
        (("integer :: at", "integer(8) :: at"), "at: integer(8)"),
        (("integer :: day", "real :: day"), "type stamp"),
        (("integer function cells", "real function cells"), "binding 1"),
        (("norm_real, norm_whole", "norm_real"), "procedure norm_whole of norm is gone"),
        (("intent(in) :: a, b", "intent(in), value :: a, b"), "joined of an operator"),
        (("levels = 4", "levels = 5"), "value was '4' and is '5'"),
        (("depth(levels)", "depth(2, 2)"), "variable depth"),
        (("depth(levels)", "depth(0:3)"), "variable depth"),
        (("cell(0, 0)", "cell(0, 1)"), "parameter origin"),
    ],
)
def test_a_changed_interface_needs_a_review(builds, base, edit, shown):
    compared = builds.compare(base, builds.make(MODULE, FILES, edit))
    assert compared.verdict == "review"
    assert shown in compared.page


def test_additions_bodies_and_hidden_types_raise_no_alarm(builds):
    script = "gfortran -g -shared -fPIC -Jout grid.f90 -o out/libgrid.so"
    head = builds.make(
        script,
        FILES,
        ADDED,
        ("public :: cell,", "public :: aa, cell,"),
        ("norm_real, norm_whole", "norm_whole, norm_real"),
        ("    continue", "    depth = factor"),
        ("integer :: hits", "real :: misses"),
        ("grid_version = 1", "grid_version = 2"),
    )
    compared = builds.compare(builds.make(script, FILES), head)
    assert compared.verdict == "safe", compared.page
    assert "nothing in the interface of `grid.mod` changed" in compared.page
    assert "no break in the types" not in compared.page


def test_abi_ignore_takes_a_name_or_a_symbol_in_any_case(builds, base):
    head = builds.make(MODULE, FILES, ("integer :: at", "real :: at"))
    for globs in (["WALK"], ["__grid_MOD_w*"], ["*.mod"], ["*", "!refine"]):
        assert builds.compare(base, head, *globs).verdict == "safe"
    for globs in (["*", "!Walk"], ["*", "!__grid_MOD_*"]):
        assert builds.compare(base, head, *globs).verdict == "review"


def test_a_module_that_was_not_read_is_no_pass(builds, base):
    other = builds.make("echo '!mod$ v1' > out/grid.mod")
    cut = builds.make(
        f"{MODULE}; zcat out/grid.mod | head -30 | gzip > cut; mv cut out/grid.mod", FILES
    )
    for head in (other, cut):
        compared = builds.compare(base, head)
        assert (compared.verdict, "did not compare `grid.mod`" in compared.page) == ("review", True)
    (output,) = compare(builds.run(base), builds.run(other)).outputs
    assert "store" in output.interfaces[0].error
