"""Which changes of types break programs that were built against the installed headers."""

import pytest

C = {
    "api/x.h": """\
#include <sys/time.h>
struct box { int width, height; struct timeval made; union { int id; float weight; }; };
struct label { int id; char name[5]; };
typedef struct { short x, y; } point;
struct options { int level, flags; };
struct context;
struct other;
typedef struct inner *handle;
union room { char bytes[64]; };
#define PAIR(type) struct pair_##type { type first, second; }
PAIR(int);
enum colour { RED, GREEN };
enum side { LEFT = 4 };
enum { X_OK, X_AGAIN };
enum { X_SMALL, X_LARGE, X_COUNT };
int area(struct box *box, struct context *context);
int paint(point at, enum colour colour, void *options, struct pair_int *pair);
int x_scale(int by), print(struct label *label, union room *room, struct timezone *zone);
int release(handle it);
extern struct context world; /* unlike helper */
""",
    "src/x.h": """\
struct context { char a[4]; int b; };
struct item { int size, level; };
struct list { struct item items[3]; };
enum state { IDLE, BUSY };
""",
    "x.c": """\
#include "api/x.h"
#include "src/x.h"
struct context world;
struct list *all;
int helper(struct item *item, enum state state) { return item->size; }
int area(struct box *box, struct context *context) { return box->width * context->b; }
int paint(point at, enum colour colour, void *options, struct pair_int *pair) {
  return ((struct options *)options)->level ? X_AGAIN : X_LARGE;
}
int print(struct label *label, union room *room, struct timezone *zone) { return 0; }
int release(handle it) { return 0; }
int px_scale(int by) { return by; }
extern __typeof(px_scale) x_scale __attribute__((weak, alias("px_scale")));
""",
}
BUILD = "cc -g -shared -fPIC x.c -Wl,-soname,libx.so.1 -o out/libx.so.1; cp api/x.h out"
SWAP = ("width, height", "height, width")


@pytest.fixture(scope="module")
def base(builds):
    return builds.make(BUILD, C)


@pytest.mark.parametrize(
    ("edit", "shown"),
    [
        (SWAP, "'int height' offset changed from 4 to 0"),
        (("short x, y", "short y, x"), "'short int y' offset changed"),
        (("float weight", "double weight"), "double weight"),
        (("char name[5]", "char name[6]"), "char[6]"),
        (("first, second", "second, first"), "pair_int"),
        (("level, flags", "flags, level"), "'int flags' offset changed"),
        (("int by", "long by"), "x_scale"),
        (("enum colour colour", "enum side colour"), "from 'colour' to 'side'"),
        (("struct label *label", "struct box *label"), "print"),
        (("struct timezone *zone", "struct other *zone"), "print"),
        (("RED, GREEN", "GREEN, RED"), "colour::RED was 0 and is 1"),
        (("X_OK, X_AGAIN", "X_OK, X_NEW, X_AGAIN"), "X_AGAIN was 1 and is 2"),
    ],
)
def test_a_changed_type_of_an_installed_header_is_unsafe(builds, base, edit, shown):
    compared = builds.compare(base, builds.make(BUILD, C, edit))
    assert compared.verdict == "unsafe"
    assert shown in compared.page


def test_private_types_additions_and_shifted_lines_raise_no_alarm(builds, base):
    head = builds.make(
        BUILD,
        C,
        ("char a[4]; int b;", "int b; short a[2];"),
        ("size, level", "level, more, size"),
        ("IDLE, BUSY", "BUSY, IDLE"),
        ("struct inner", "struct renamed"),
        ("enum colour", "enum color"),
        ("RED, GREEN", "RED, GREEN, BLUE"),
        ("char bytes[64];", "char bytes[64]; struct timezone zone;"),
        ("X_OK, X_AGAIN", "X_OK, X_AGAIN, X_NEW"),
        ("#include <sys/time.h>", "\n\n#include <sys/time.h>\nint added(void);"),
        ("int helper", "int added(void) { return 0; }\nint helper"),
        ("(struct box *box", "(const struct box *box"),
    )
    compared = builds.compare(base, head)
    assert compared.verdict == "safe", compared.page
    assert "found no break in the types of `libx.so.1`" in compared.page


@pytest.mark.parametrize(
    ("edit", "name"),
    [
        (("enum state state", "enum state state, int more"), "helper"),
        (("X_LARGE, X_COUNT", "X_LARGE, X_HUGE, X_COUNT"), "X_COUNT"),
    ],
)
def test_what_programs_may_not_use_needs_a_review(builds, base, edit, name):
    head = builds.make(BUILD, C, edit)
    compared = builds.compare(base, head)
    assert (compared.verdict, name in compared.page) == ("review", True)
    assert builds.compare(base, head, name).verdict == "safe"


def test_abi_ignore_excuses_the_types_that_only_ignored_exports_use(builds, base):
    head = builds.make(BUILD, C, SWAP)
    assert builds.compare(base, head, "area").verdict == "safe"
    assert builds.compare(base, head, "box").verdict == "safe"
    assert builds.compare(base, head, "bo*").verdict == "unsafe"
    assert builds.compare(base, head, "*", "!area").verdict == "unsafe"
    assert builds.compare(base, head, "libx.so*").found.outputs == ()


def test_an_alias_is_judged_by_its_own_name(builds, base):
    head = builds.make(BUILD, C, ("int by", "long by"))
    assert builds.compare(base, head, "*", "!x_*").verdict == "unsafe"


def test_a_header_may_be_installed_under_another_name(builds):
    script = f"{BUILD}/renamed.h"
    assert builds.compare(builds.make(script, C), builds.make(script, C, SWAP)).verdict == "unsafe"


def test_a_structure_that_head_hides_is_still_compared(builds, base):
    old = "struct options { int level, flags; };"
    hidden = ("enum state {", "struct options { int flags, level; };\nenum state {")
    assert builds.compare(base, builds.make(BUILD, C, (old, ""), hidden)).verdict == "unsafe"


def test_an_old_version_of_a_symbol_keeps_its_promise(builds):
    files = {
        "x.h": "int f(int);",
        "x.c": "int f(int n) { return n; }",
        "x.map": "V1 { global: f; local: *; };",
    }
    script = "cc -g -shared -fPIC x.c -Wl,--version-script=x.map -o out/libx.so; cp x.h out"
    both = """int old(int n) { return n; } long new(long n) { return n; }
        __asm__(".symver old, f@V1"); __asm__(".symver new, f@@V2");"""
    base, newer = builds.make(script, files), ("};", "}; V2 { global: f; } V1;")
    kept = builds.make(script, files, (files["x.c"], both), newer)
    assert builds.compare(base, kept).verdict == "safe"
    assert builds.compare(base, builds.make(script, files, ("int", "long"))).verdict == "unsafe"


CXX = {
    "x.hpp": """\
namespace x {
struct Named { int name; };
struct Placed { int place; };
struct Label : Named, Placed { int size(); };
class Shape {
 public:
  virtual int sides();
  virtual int corners();
  int area();
  enum class Kind { round, square };
 private:
  struct Impl;
  Impl *impl;
  Kind kind;
};
}
""",
    "x.cc": """\
#include "x.hpp"
struct x::Shape::Impl { int a, b; };
int x::Shape::sides() { return impl->a; }
int x::Label::size() { return place; }
int x::Shape::corners() { return 0; }
int x::Shape::area() { return 1; }
""",
}


def test_classes_are_compared_and_their_hidden_parts_are_not(builds):
    script = "c++ -g -shared -fPIC x.cc -o out/libx.so; cp x.hpp out"
    base = builds.make(script, CXX)

    def verdict(*edits):
        return builds.compare(base, builds.make(script, CXX, *edits)).verdict

    assert (
        verdict(("int a, b;", "long b, a;"), ("int area();", "int area(); int more();")) == "safe"
    )
    assert (
        verdict(("sides();\n  virtual int corners", "corners();\n  virtual int sides")) == "unsafe"
    )
    assert (
        verdict(("int area", "long area"), ("int x::Shape::area", "long x::Shape::area"))
        == "unsafe"
    )
    assert verdict(("Named, Placed", "Placed, Named")) == "unsafe"


def test_an_export_with_no_type_is_named(builds):
    files = {
        "x.h": "int f(int), g(int);",
        "x.c": "int f(int n) { return n; }",
        "g.c": "void g() {}",
    }
    script = "cc -c -fPIC g.c; cc -g -shared -fPIC x.c g.o -o out/libx.so; cp x.h out"
    compared = builds.compare(builds.make(script, files), builds.make(script, files))
    assert (compared.verdict, "no type is known for `g`" in compared.page) == ("safe", True)
