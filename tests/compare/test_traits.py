"""The alignment of a structure, and how a call passes it, are read from the DWARF."""

import os

import pytest

CXX = {
    "x.hpp": """\
namespace x {
struct Point { int x, y; /* Point */ };
struct Inner { int n; /* Inner */ };
struct Outer { Inner inner[2]; };
struct Event { int n; /* Event */ };
struct Owner { int n; ~Owner() {} /* Owner */ };
struct Pointed { int n; /* Pointed */ };
template <class T> struct Box { T item; /* Box */ };
int use(Point point, const Outer outer, void (*notify)(Event), Owner owner, Pointed *pointed);
Box<int> make();
}
""",
    "x.cc": """\
#include "x.hpp"
int x::use(Point point, const Outer outer, void (*notify)(Event), Owner owner, Pointed *pointed) {
  notify(Event{1});
  return point.x + outer.inner[0].n + owner.n + pointed->n;
}
x::Box<int> x::make() { return {}; }
""",
}
BUILD = "{} -g -shared -fPIC -std=c++17 x.cc -o out/libx.so; cp x.hpp out"


def gains(name, members):
    return f"/* {name} */", members


@pytest.fixture(scope="module", params=["g++", "clang++ -fstandalone-debug"])
def changed(builds, request):
    script = BUILD.format(request.param)
    base = builds.make(script, CXX)
    return lambda *edits: builds.compare(base, builds.make(script, CXX, *edits))


def test_special_members_change_how_a_structure_is_passed(changed):
    compared = changed(
        gains("Point", "~Point() {}"),
        gains("Inner", "Inner(const Inner &other) : n(other.n) {}"),
        gains("Event", "Event &operator=(Event &&) = default;"),
        gains("Box", "Box() = default; Box(Box &&) {}"),
        ("~Owner() {}", "~Owner() = default;"),
    )
    assert compared.verdict == "unsafe"
    lines = "\n".join(compared.found.outputs[0].types[0].broken)
    for name in ("Point", "Outer", "Event", "Box<int>"):
        assert f"'x::{name}' is now passed" in lines
    assert "'x::Owner' is no longer passed" in lines


def test_members_that_leave_the_calls_alone_raise_no_alarm(changed):
    compared = changed(
        gains("Point", "~Point() = default; Point(const Point &) = default; Point(Inner *) {}"),
        ("Point(Inner *)", "Point(int) {} template <class T> Point(const T &, int)"),
        gains("Inner", "Inner &operator=(const Inner &) { return *this; } static Inner *one;"),
        gains("Box", "Box() = default; Box(const Box &) = delete; Box(Box &&) = default;"),
        gains("Owner", "Owner(const Owner &) {}"),
        gains("Pointed", "~Pointed() {}"),
    )
    assert compared.verdict == "safe", compared.page


def test_a_class_that_clang_stops_describing_is_no_pass(builds):
    script = BUILD.format("clang++")
    head = builds.make(script, CXX, gains("Point", "Point(const Point &other) : x(other.x) {}"))
    compared = builds.compare(builds.make(script, CXX), head)
    assert (compared.verdict != "safe", "Point" in compared.page) == (True, True)


C = {
    "x.h": """\
struct pair { long a, b; };
typedef struct { int low, high; } range;
union room { char bytes[16]; long word; };
struct hidden;
int use(struct pair *, range *, union room *, struct hidden *);
""",
    "x.c": """\
#include "x.h"
struct hidden { long c, d; };
int use(struct pair *p, range *r, union room *o, struct hidden *h) {
  return p->a + r->low + o->word + h->c;
}
""",
}
C_BUILD = "{} -g -shared -fPIC x.c -o out/libx.so; cp x.h out"
PAIR = ("struct pair {", "struct __attribute__((aligned(16))) pair {")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_another_alignment_is_unsafe_though_the_size_stays(builds, compiler):
    script = C_BUILD.format(compiler)
    base = builds.make(script, C)
    edits = [
        PAIR,
        ("int low,", "_Alignas(8) int low; int"),
        ("long word;", "long word; long double wide;"),
    ]
    compared = builds.compare(base, builds.make(script, C, *edits))
    assert compared.verdict == "unsafe"
    for name, old, new in [("pair", 8, 16), ("range", 4, 8), ("room", 8, 16)]:
        assert f"'{name}' was aligned to {old} bytes and is to {new}" in compared.page
    as_before = ("struct pair {", "struct __attribute__((aligned(8))) pair {")
    head = builds.make(script, C, as_before, ("long c,", "_Alignas(16) long c; long"))
    assert builds.compare(base, head).verdict == "safe"


def test_a_readelf_that_fails_is_no_pass(builds, tmp_path, monkeypatch):
    script = C_BUILD.format("cc")
    sides = builds.make(script, C), builds.make(script, C, PAIR)
    (tmp_path / "readelf").write_text("#!/bin/sh\necho part; exit 1\n")
    (tmp_path / "readelf").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    compared = builds.compare(*sides)
    assert (compared.verdict, "readelf ended with status 1" in compared.page) == ("review", True)
