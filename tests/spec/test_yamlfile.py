import pytest

from linkmatrix.errors import InputError
from linkmatrix.linkcheck.policy import Policy
from linkmatrix.spec.yamlfile import MAX_BYTES, load_model, read


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "f.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def test_scalars_stay_as_typed(file):
    typed = ["12.10", "on", "80_90", "010", "null", "~", "1e3", "2024-01-02", "1:30"]
    assert read(file(f"[{', '.join(typed)}]")).data == typed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(file, encoding):
    root = read(file("\r\nrun: |\r\n  é\r\n  b\r\nx: 1\r\n".encode(encoding)))
    assert root.data == {"run": "é\nb\n", "x": "1"}
    assert root.at("x").line == 5


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(file):
    root = read(file("a: &a {x: a, y: a}\nb: &b {y: b, z: b}\nc: {x: c, <<: [*a, *b], w: c}"))
    assert root.data["c"] == {"x": "c", "y": "a", "z": "b", "w": "c"}
    assert root.at("c", "z").line == 2


LAUGHS = "a0: &a0 [x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(25)
)
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))
REFUSALS = [
    ("a: 1\nb: 2\na: 3", ":3: duplicate key 'a', first given at line 1"),
    ("a: &a [*a]", ":1: no anchor &a"),
    ("a: !!python/name:os.system x", ":1: the tag"),
    ("a: 1\n---\nb: 2", ":3: a second YAML document"),
    ("a:\n\tb: 1", ":2: .*not tabs"),
    ("a: [${x}]", ":1: .*put quotes around"),
    ("a:\xa01\nb: 2", "no-break space"),
    ("a: {{x}}", ":1: a key must be text"),
    ("a: {<<: x}", ":1: << merges"),
    ('a: "\\0"', ":1: .*NUL"),
    (b"a: 1\nb: caf\xe9 x", ":2: this is not UTF-8"),
    (LAUGHS, "aliases expand past the limit"),
    (TOWER, "nested deeper than the limit"),
    ("[" * 40 + "]" * 40, "nested deeper than the limit"),
    ("[" * 100_000, "nested deeper|nesting depth"),
    ("#" * (MAX_BYTES + 1), "larger than the limit"),
]


@pytest.mark.parametrize(("content", "message"), REFUSALS, ids=[m for _, m in REFUSALS])
def test_a_bad_file_is_refused_with_its_cause(file, content, message):
    with pytest.raises(InputError, match=message):
        read(file(content))


def test_a_missing_file_or_a_folder_is_bad_input(tmp_path):
    for path in tmp_path, tmp_path / "absent":
        with pytest.raises(InputError, match="cannot read"):
            read(path)


def test_an_empty_file_gives_the_defaults(file):
    assert load_model(file("# nothing yet\n"), Policy) == Policy()


def test_a_misspelt_nested_key_is_reported_before_the_missing_one(file):
    with pytest.raises(InputError, match=r"f\.yaml:3: runs_on: .*did you mean 'driver_cuda'\?"):
        load_model(file("runs_on:\n- gpu: sm_90\n  driver: 13.0\n"), Policy)
