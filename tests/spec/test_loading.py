import re

import pytest

from linkmatrix.errors import InputError
from linkmatrix.spec.matrix import load

HEAD = "version: 1\naxes: {layer: [mpi, cuda]}\n"


def refusal(tmp_path, text):
    path = tmp_path / "m.yaml"
    path.write_text(text)
    with pytest.raises(InputError) as raised:
        load(path)
    return str(raised.value).removeprefix(f"{path}:")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: the key 'version' is required"),
        ("- a", "1: a matrix is a mapping"),
        ("version: 2\naxes: {a: b}", "1: version: expected '1', not '2'"),
        ("version: 1", "1: axes is required"),
        ("version: 1\naxis: {a: b}", "2: unknown key 'axis'; did you mean 'axes'?"),
        ("version: 1\naxes:\n a:\n - x\n - x", "5: the axis a repeats the value 'x'"),
        ("version: 1\naxes:\n a: []", "3: axes.a: cannot be empty"),
        ("version: 1\naxes:\n a:", "3: axes.a: expected a list, not an empty value"),
        ("version: 1\naxes:\n a: [[x]]", "3: axes.a: expected text, not a list"),
        ("version: 1\naxes:\n a: {value: [x]}", "3: axes.a: unknown key 'value'; did you mean"),
        ("version: 1\naxes:\n a: {values: x, when: defined(b)}\n b: y", "3: unknown variable 'b'"),
        ("version: 1\naxes:\n x: a\n X: a", "4: the variables 'x' and 'X' would both be $X"),
        ("version: 1\naxes:\n a-b: x", "3: 'a-b' cannot name a variable"),
        ("version: 1\naxes:\n async: x", "3: 'async' cannot name a variable"),
        ("version: 1\nmatrices:\n a: {axes: {matrix: x}}", "3: the variable matrix is"),
        (HEAD + "matrices: {a: {axes: {b: c}}}", "2: beside matrices"),
    ],
)
def test_a_mistake_in_the_axes_is_placed_and_named(tmp_path, text, message):
    assert refusal(tmp_path, text).startswith(message)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("exclude: [{layre: mpi}]", "did you mean 'layer'"),
        ("exclude: [{layer: cdua}]", "no value 'cdua'; did you mean 'cuda'"),
        ("exclude: [{reason: x}]", "needs axis values or a when"),
        ("include: [{when: x, a: b}]", "has no when"),
        ("profiles: {p: {axes: {layer: [cdua]}}}", "did you mean 'cuda'"),
        ("profiles: {p: {axes: {layer: []}}}", "cannot be empty"),
        ("profiles: {p: {where: layer == 'cdua'}}", "did you mean 'cuda'"),
        ("profiles: {p: {matrices: a}}", "unknown matrix 'a'"),
        ("profiles: {p: {nocache: true}}", "did you mean 'no_cache'"),
        ("images: {i: {debian: a, ref: b}}", "exactly one of debian, ref, build"),
        ("images: {i: {build: a, form: b}}", "did you mean 'from'"),
        ("images: {i: {build: a, from: i}}", "cycle of dependencies: i -> i"),
        ("builds: {b: {}}", "'run' is required"),
        ("builds: {b/c: {run: x}}", "cannot be a name"),
        ("builds: {b: {run: x, timout: '${layer}'}}", "did you mean 'timeout'"),
        ("builds: {b: {run: x, timeout: soon}}", "is not a time"),
        ("builds: {b: {run: x, timeout: 0}}", "greater than 0"),
        ("builds: {b: {run: x, memory: 512}}", "has no unit"),
        ("builds: {b: {run: x, cpus: nan}}", "cpus"),
        ("builds: {b: {run: x, network: maybe}}", "true or false"),
        ("builds: {b: {run: x, needs: {a: '${layer}'}}}", "expected text"),
        ("builds: {b: {run: x, source: {git: u}}}", "git and ref go together"),
        ("builds: {b: {run: x, source: {url: u, sha256: ab}}}", "64 hexadecimal"),
        ("builds: {b: {run: x, image: none}}", "unknown image 'none'"),
        ("builds: {b: {run: x, uses: layr}}", "did you mean 'layer'"),
        ("builds: {b: {run: x, when: layr == 'mpi'}}", "did you mean 'layer'"),
        ("builds: {b: {run: x, requires: {name: g, when: defined(y)}}}", "unknown variable 'y'"),
        ("builds: {b: {run: x, requires: '${hardwar}'}}", "unknown variable 'hardwar'"),
        ("builds: {b: {run: x, env: {A: '${ORIGIN}'}}}", "is written $${ORIGIN}"),
        ("builds: {b: {run: x, env: {A: '${layer'}}}", "not of the form"),
        ("builds: {lib: {run: x}, b: {run: x, optional_needs: lbi}}", "did you mean 'lib'"),
        ("builds: {a: {run: x, needs: b}, b: {run: x, optional_needs: a}}", "a -> b -> a"),
        ("builds: {a-b: {run: x}, a_b: {run: x}}", "both A_B"),
        ("builds: {a: {run: x, caches: [c, C]}}", "both C"),
        ("builds: {a: {run: x, caches: c, env: {CACHE_C: x}}}", "would shadow $CACHE_C"),
        ("tests: {t: {run: x, junit: ../a.xml}}", "relative to $RESULTS"),
        ("tests: {t: {run: x, metrics: {m: {pattern: '('}}}}", "not a regular expression"),
        ("tests: {t: {run: x, metrics: {m: {pattern: '(a)'}}}}", "a group named value"),
        ("checks: {c: {build: c}}", "unknown build 'c'"),
        ("checks: {c: {build: b, forbid_neded: x}}", "did you mean 'forbid_needed'"),
        ("known_failures: [{job: b, match: x, reason: y}]", "unknown job 'b'"),
        ("known_failures: [{job: b, match: '', reason: y}]", "cannot be empty"),
    ],
)
def test_a_mistake_in_an_entry_is_placed_and_named(tmp_path, entry, message):
    assert re.match(f"3: .*{re.escape(message)}", refusal(tmp_path, HEAD + entry))


@pytest.mark.parametrize(
    "name",
    [
        "PATH",
        "HOME",
        "OUT",
        "SRC",
        "JOBS",
        "OUT_LIB",
        "LD_PRELOAD",
        "BASH_ENV",
        "SECONDS",
        "LINKMATRIX_INCREMENTAL",
    ],
)
def test_nothing_may_shadow_what_a_job_relies_on(tmp_path, name):
    assert name in refusal(tmp_path, HEAD + f"include: [{{{name.lower()}: x}}]")
    assert name in refusal(tmp_path, HEAD + f"builds: {{b: {{run: x, env: {{{name}: x}}}}}}")


def test_job_names_are_unique_across_kinds(tmp_path):
    text = HEAD + "builds: {a: {run: x}}\ntests: {a: {run: x}}"
    assert refusal(tmp_path, text) == "4: the name 'a' is already that of builds.a"


def test_extension_keys_and_empty_sections_are_accepted(tmp_path):
    path = tmp_path / "m.yaml"
    path.write_text(HEAD + "x-job: &j {run: x}\nexclude:\ntests:\nbuilds: {b: {<<: *j}}")
    assert list(load(path).jobs) == ["b"]
