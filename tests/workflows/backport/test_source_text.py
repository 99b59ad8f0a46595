"""What is read from a file's text alone: its comments, and its functions."""

import pytest

from linkmatrix.reach.functions import functions
from linkmatrix.reach.languages import code_lines
from linkmatrix.reach.preprocessor import statements


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("a.inc", "! a remark\nname = 'a' // trim(b)", ["", "name = 'a' // trim(b)"]),
        ("mpif.h", "! one, two,\n  integer n ! count", ["", "  integer n"]),
        ("a.inc", "n = a &&\n    ! b; // why", ["n = a &&", "    ! b;"]),
        ("a.inc", "X(a, !b) // why", ["X(a, !b)"]),
        ("a.h", "#define SET \\\n  n = !m /* why */", ["#define SET \\", "  n = !m"]),
        ("a.F90", "#if !A && \\\n  !B\nn = 1 ! why", ["#if !A && \\", "  !B", "n = 1"]),
    ],
)
def test_comments_are_those_of_the_files_language(name, text, code):
    assert code_lines(name, text.encode())[1:] == code


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("struct a *f(int (*g)(void)) { if (g) { h('}'); } }", ["f"]),
        ("namespace n { struct A : B<C> { ~A() {} int f() const noexcept { } }; }", ["~A", "f"]),
        ("template <class T = int> A<T>::A(int n = 1) : m(n) {}", ["A"]),
        ("bool operator==(A a, A b) { return [] { return 1; }(); }", ["operator=="]),
        ("static __attribute__((cold)) auto f() -> decltype(g()) {}", ["f"]),
        ("typedef struct __attribute__((packed)) { int n; } a;", []),
        ("class API(x) A { int n; }; struct B : C<sizeof(int)> { int n; };", []),
        ("DECLARE(a) struct a { int n; }; DECLARE(b) namespace n { int f() {} }", ["f"]),
        ("int (*table[])(void) = { f }; struct a b = (struct a){ 1 };", []),
    ],
)
def test_functions_are_told_from_other_braces(text, names):
    assert [each.name for each in functions(statements(["", text]))] == names
