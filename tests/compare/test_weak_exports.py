"""A weak C++ export counts only if programs cannot compile it for themselves."""

from dataclasses import replace

import pytest

from linkmatrix.compare.runs import compare
from linkmatrix.compare.versions import library_versions

FILES = {
    "x.hpp": """\
#define INSTANCE(name) extern template struct name<int>
namespace x {
inline int calls() { static int count; return ++count; }
template <class T> T twice(T n) { return n + n; }
template <class T> T half(T n);
template <class T> T both(T n) { return n; }
template <class T> T both(T *n);
template <class T> struct Bag {
  Bag() : item{} {}
  bool operator<(const Bag &other) const { return size() < other.size(); }
  int size() const;
  T item;
};
template <class T> int Bag<T>::size() const { return '}'; }
template <class T> struct Pile { int size() const; };
template <class T> struct Heap { int top() { return 1; } };
template <class T> struct Pool { int take() { return 1; } };
extern template struct Heap<int>;
INSTANCE(Pool);
struct Shape { virtual int sides(); };
int hook();
}
extern "C" int x_send();
""",
    "x.cc": """\
#include <new>
#include <utility>
#include "x.hpp"
template <class T> T x::half(T n) { return n / 2; }
template <class T> T x::both(T *n) { return *n; }
template <class T> int x::Pile<T>::size() const { return 0; }
template <class T> struct Own { virtual int size() { return 0; } };
int work(int a, int b) {
#ifndef REFACTORED
  std::swap(a, *new (&b) int);
  a = x::calls() + x::twice(a) + (x::Bag<int>() < x::Bag<int>()) + Own<int>().size();
#endif
  return a;
}
#ifndef OVERLOAD
template int x::both(int *);
#endif
#ifndef BROKEN
template int x::half(int);
template struct x::Pile<int>;
template struct x::Heap<int>;
template struct x::Pool<int>;
int x::Shape::sides() { return 3; }
__attribute__((weak)) int x::hook() { return 0; }
__attribute__((weak)) int x_send() { return 0; }
#endif
""",
}
BUILD = "c++ -shared -fPIC x.cc -Wl,-soname,libx.so.1 -o out/libx.so.1.0.0 {}; cp x.hpp out"


@pytest.fixture(scope="module")
def base(builds):
    return builds.make(BUILD.format(""), FILES)


@pytest.fixture(scope="module")
def refactored(builds):
    return builds.make(BUILD.format("-DREFACTORED"), FILES)


def test_inline_functions_and_implicit_instances_may_come_and_go(builds, base, refactored):
    assert len(base.libraries[0].exports) - len(refactored.libraries[0].exports) > 10
    compared = builds.compare(base, refactored)
    assert (compared.verdict, compared.found.abi) == ("safe", ()), compared.page
    assert [each.difference for each in library_versions(*builds.runs(base, refactored))] == [
        "bytes"
    ]
    assert [each.difference for each in library_versions(*builds.runs(refactored, base))] == [
        "bytes"
    ]


def test_what_only_the_library_can_define_must_stay(builds, base):
    (change,) = builds.compare(base, builds.make(BUILD.format("-DBROKEN"), FILES)).found.abi
    assert (change.regression, change.weak_removed) == (True, ())
    assert set(change.removed) == {
        "_ZN1x4halfIiEET_S1_",
        "_ZNK1x4PileIiE4sizeEv",
        "_ZN1x4HeapIiE3topEv",
        "_ZN1x4PoolIiE4takeEv",
        "_ZN1x5Shape5sidesEv",
        "_ZTVN1x5ShapeE",
        "_ZTIN1x5ShapeE",
        "_ZTSN1x5ShapeE",
        "_ZN1x4hookEv",
        "x_send",
    }


def test_overloads_of_which_the_headers_define_some_need_a_review(builds, base):
    head = builds.make(BUILD.format("-DOVERLOAD"), FILES)
    compared = builds.compare(base, head)
    assert (compared.verdict, "weak exports removed" in compared.page) == ("review", True)
    assert builds.compare(base, head, "*4both*").verdict == "safe"


def test_with_no_outputs_to_read_a_lost_instance_is_a_doubt(builds, base, refactored):
    (change,) = compare(builds.run(base), builds.run(refactored)).abi
    assert "_ZN1x5twiceIiEET_S1_" in change.weak_removed


def test_a_report_that_does_not_say_which_are_weak_keeps_every_export(builds, base, refactored):
    earlier = replace(base, libraries=(replace(base.libraries[0], weak_cxx=()),))
    assert builds.compare(earlier, refactored).verdict == "unsafe"
