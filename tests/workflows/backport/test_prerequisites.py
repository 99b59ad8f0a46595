import os
import shutil
import subprocess
from pathlib import Path

import pytest
from git_projects import Project
from small_library import MATRIX, SOURCE, pick

from linkmatrix.workflows.backport.branch import find_branch
from linkmatrix.workflows.backport.definitions import definitions
from linkmatrix.workflows.backport.missing_names import Lacks, MissingName, names_in, of_symbol
from linkmatrix.workflows.backport.prerequisites import with_prerequisites
from linkmatrix.workflows.backport.verdict import Evidence

HEADER = '#include "small.h"\n'
CHECKED = MATRIX + "checks: {links: {build: library}}\n"


@pytest.fixture
def hints(library, cli):
    """By regression, the details that name an upstream commit."""
    pick(library, {"small.h": "struct box {\n  int width;\n};\n", "small.c": HEADER + SOURCE})
    library.git("branch", "-f", "v1.x")
    Path("matrix.yaml").write_text(CHECKED)

    def run():
        sides = ("--base=v1.x", "--head=pr", "--upstream=main")
        answer = cli("backport", "--repo", library.path, *sides, "--engine=host", "--json")
        assert answer["verdict"] == "unsafe"
        return {
            each["name"]: [detail for detail in each["details"] if "upstream's" in detail]
            for each in answer["regressions"]
        }

    return run


def upstream(library, *changes):
    library.git("switch", "main")
    commits = [library.commit(files, f"Step {n}") for n, files in enumerate(changes)]
    library.git("switch", "pr")
    return commits


def hint(name, commit):
    return [f"head lacks {name}, which came with upstream's {commit[:12]}: Step 0"]


def test_an_undefined_symbol_leads_to_the_commit_that_first_defined_it(library, hints):
    first, *_ = upstream(
        library,
        {"count.c": "int count;\n"},
        {"count.c": "int count = 1;\n"},
        {"count.c": None, "all.c": "int other;\n" * 9 + "long count = 1;\n"},
    )
    use = "extern int count;\nint total(void) { return count; }\n"
    pick(library, {"small.c": HEADER + SOURCE + use})
    assert hints() == {"links": hint("count", first), "suite": hint("count", first)}


def test_a_member_is_found_though_another_structure_has_its_name(library, hints):
    pick(library, {"other.h": "struct tower {\n  int height;\n};\n"})
    (first,) = upstream(library, {"small.h": "struct box {\n  int width, height;\n};\n"})
    pick(library, {"small.c": HEADER + SOURCE + "int tall(struct box *b) { return b->height; }\n"})
    upstream(library, {"small.h": ""})
    assert hints() == {"library": hint("height", first)}


def test_no_commit_is_blamed_for_what_head_has(library, hints):
    pick(library, {"limit.h": "#define LIMIT 1\n"})
    upstream(library, {"limit.h": "#define LIMIT 2\n"})
    pick(library, {"small.c": HEADER + SOURCE + "int limit = LIMIT;\n"})
    assert hints() == {"library": []}


def test_nothing_is_sought_with_no_upstream(library, tmp_path):
    pick(library, {"NEWS": "news"})
    branch, evidence = find_branch(library.path, "v1.x", "pr", None), Evidence(None)
    assert with_prerequisites(evidence, branch, tmp_path) is evidence


@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang", "clang++"])
@pytest.mark.parametrize(
    ("body", "missing"),
    [
        ("return absent;", MissingName("absent", Lacks.DECLARATION)),
        ("return absent(1);", MissingName("absent", Lacks.DECLARATION)),
        ("absent x;", MissingName("absent", Lacks.DECLARATION)),
        ("struct box b; return b.absent;", MissingName("absent", Lacks.DECLARATION, "box")),
        ("box_t b; return b.absent;", MissingName("absent", Lacks.DECLARATION, "box")),
        ("int absent(int); return absent(1);", MissingName("absent", Lacks.DEFINITION)),
    ],
)
def test_the_complaints_of_real_tools_are_read(tmp_path, compiler, body, missing):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    source = tmp_path / ("a.cc" if "++" in compiler else "a.c")
    source.write_text(f"typedef struct box {{ int n; }} box_t;\nint main(void) {{ {body} }}\n")
    env = {**os.environ, "LC_ALL": "C.UTF-8"}
    done = subprocess.run([compiler, source], cwd=tmp_path, env=env, capture_output=True)
    first = next(names_in(done.stderr.decode().splitlines()))
    assert first._replace(owner=first.owner.removesuffix("_t")) == missing


@pytest.mark.parametrize("symbol", ["run", "run@LIB_1", "_Z3run3Box", "_ZN3lib3runEi"])
def test_a_symbol_is_sought_as_the_source_writes_it(symbol):
    assert of_symbol(symbol).name == "run"


@pytest.mark.parametrize(
    ("path", "line", "declares", "defines"),
    [
        ("a.c", "API const char *it(int a,", True, True),
        ("a.c", "it(void)", True, True),
        ("a.c", "static int it;", True, False),
        ("a.c", "int it(void);", True, False),
        ("a.h", "API extern int it;", True, False),
        ("a.h", "static inline int it(void) {", True, True),
        ("a.h.in", "  it = 4, /* the fourth */", True, False),
        ("a.h", "} it;", True, False),
        ("a.h", "typedef int (*it)(void);", True, False),
        ("a.c", "  return it(1);", False, False),
        ("a.c", "  for (int i = 0; i < it; ++i) { return it; }", False, False),
        ("a.c", "  total = 2 * it;", False, False),
        ("a.h", " * See it, or call it(1).", False, False),
        ("NEWS", "Add it", False, False),
    ],
)
def test_a_definition_is_told_from_a_use(tmp_path, path, line, declares, defines):
    project = Project(tmp_path, {path: line + "\n"})
    found = [
        bool(definitions(project.path, "main", MissingName("it", lacks)))
        for lacks in (Lacks.DECLARATION, Lacks.DEFINITION)
    ]
    assert found == [declares, defines]
