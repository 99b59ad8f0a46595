"""New warnings through the commands, in cached builds and in builds downstream."""

from pathlib import Path

from git_projects import write
from small_library import SOURCE, pick

MATRIX = """\
version: 1
axes: {mode: [plain]}
builds:
  library:
    source: {git: ../project, ref: main}
    run: cc -Wall -c "$SRC/small.c"; cp small.h "$OUT"
  user:
    needs: [library]
    source: {dir: user}
    run: cc -Wall -I"$OUT_LIBRARY" -c user.c -o "$OUT/user.o"
"""
HEADER = "static int old;\nint twice(int){};\n".format
UNUSED = "static int spare;\n"


def test_a_header_that_makes_its_users_warn_needs_a_review(library, cli):
    user = "#include <small.h>\nint f(void) { return twice(1); }\n"
    write(Path.cwd(), {"matrix.yaml": MATRIX, "user/user.c": user})
    pick(library, {"small.h": HEADER(""), "small.c": SOURCE + UNUSED})
    library.git("branch", "-f", "v1.x")
    deprecated = HEADER(" __attribute__((deprecated))")
    pick(library, {"small.h": f"\n{deprecated}", "small.c": f"\n{SOURCE}{UNUSED}"})
    words = ("backport", "--repo", library.path, "--base=v1.x", "--head=pr", "--engine=host")
    first, cached = cli(*words, "--json"), cli(*words, "--json")
    base, head = (Path(cached["context"][f"{side}_report"]) for side in ("base", "head"))
    for answer in (first, cached, cli("compare", base, head / "report.json", "--json")):
        assert (answer.status, answer["reasons"][0]) == (4, "1 new compiler warning")
        (found,) = answer["warnings"]
        assert (found["file"], found["line"], len(found["builds"])) == ("user.c", 2, 1)
    for name in ("backport.md", "index.html"):
        assert "-Wdeprecated-declarations" in (head / name).read_text()
    for log in base.glob("logs/*"):
        log.unlink()
    answer = cli("compare", base, head)
    assert answer.status == 4 and "`: its log on base is missing" in answer.out
