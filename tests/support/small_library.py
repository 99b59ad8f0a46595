"""A small C library with a test suite and a manual, to be backported to."""

from git_projects import SIGNED

SOURCE = """\
int add(int a, int b) { return a + b; }
int twice(int a) { return 2 * a; }
int private_scratch(void) { return 0; }
"""
MAKEFILE = """\
MAJOR = 1
FILE = libsmall.so.$(MAJOR).0
install:
\tmkdir -p $(PREFIX)/lib
\t$(CC) -shared -fPIC -Wl,-soname,libsmall.so.$(MAJOR) small.c -o $(PREFIX)/lib/$(FILE) $(LIBS)
\tln -s $(FILE) $(PREFIX)/lib/libsmall.so.$(MAJOR)
\tln -s $(FILE) $(PREFIX)/lib/libsmall.so
"""
SUITE = r"""
#include <stdio.h>
int add(int, int), twice(int), failures;
void expect(const char *name, int holds) {
  printf("<testcase name='%s'>%s</testcase>", name, holds ? "" : "<failure message='wrong'/>");
  failures += !holds;
}
int main(void) {
  puts("<testsuite>");
  expect("adds", add(2, 3) == 5);
  expect("doubles", twice(4) == 8);
  puts("</testsuite>");
  return failures;
}
"""
FILES = {"small.c": SOURCE, "Makefile": MAKEFILE, "suite.c": SUITE, "docs/index.rst": "Small\n"}
MATRIX = """\
version: 1
axes:
  mode: [plain]
builds:
  library:
    source: &source {git: ../project, ref: main, ignore: ["docs/**/*.rst"]}
    abi_ignore: [private_*]
    run: make install PREFIX="$OUT"
tests:
  suite:
    needs: [library]
    source: *source
    run: |
      cc suite.c -L"$OUT_LIBRARY/lib" -Wl,-rpath,"$OUT_LIBRARY/lib" -lsmall -o suite
      ./suite > "$RESULTS/suite.xml"
    junit: suite.xml
"""
WRONG_SUM = {"small.c": SOURCE.replace("a + b", "a - b")}
OWN_WORK = (SIGNED, "bot:notacherrypick")


def pick(project, files, subject="Change"):
    """Commit to main, and cherry-pick that to the present branch."""
    branch = project.git("branch", "--show-current")
    project.git("switch", "main")
    original = project.commit(files, subject)
    project.git("switch", branch)
    return project.pick(original)
