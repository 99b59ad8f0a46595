"""The schemas, on files as an editor reads them: YAML 1.2, with its numbers and booleans."""

import json
from functools import cache

import pytest
from docs_examples import DOCS, blocks
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from linkmatrix.cli import main
from linkmatrix.cli.init import TEMPLATES
from linkmatrix.errors import InputError
from linkmatrix.linkcheck.policy import Policy
from linkmatrix.spec.json_schema import FILES, schema_of
from linkmatrix.spec.matrix import load

REPOSITORY = DOCS.parent
HEAD = "version: 1\naxes: {x: [1, 2]}\n"


@cache
def validator(kind):
    return Draft7Validator(schema_of(kind))


def parsed(text):
    return YAML(typ="safe").load(text)


def faults(kind, document):
    return [f"{e.json_path}: {e.message}" for e in validator(kind).iter_errors(document)]


def as_a_file(example):
    """An example may be only some sections of a matrix, or some keys of a job."""
    keys = set(example)
    if "hosts" in keys:
        return "hosts", example
    if keys <= set(Policy.model_fields):
        return "policy", example
    if keys & set(validator("matrix").schema["properties"]):
        return "matrix", {"version": 1, **example}
    section = "tests" if keys & {"junit", "metrics"} else "builds"
    return "matrix", {"version": 1, section: {"it": {"run": "true", **example}}}


def examples():
    for page in sorted([*DOCS.rglob("*.md"), *REPOSITORY.glob("workloads/*/README.md")]):
        for number, text in enumerate(
            blocks(page, "yaml") if "```yaml" in page.read_text() else ()
        ):
            if not text.startswith(".linkmatrix-shards:"):  # GitLab's
                yield pytest.param(text, id=f"{page.name}-{number}")
    for file in ("matrix.yaml", "tests/formats/one/matrix.yaml"):
        yield pytest.param((REPOSITORY / file).read_text(), id=file)


@pytest.mark.parametrize("text", list(examples()))
def test_an_example_is_valid_until_a_key_is_misspelt(text):
    kind, document = as_a_file(parsed(text))
    assert faults(kind, document) == []
    assert faults(kind, {f"{key}z": value for key, value in document.items()})


@pytest.mark.parametrize("kind", FILES)
def test_the_command_prints_a_schema_that_explains_every_key(kind, capsys):
    assert main(["schema", kind]) == 0
    schema = json.loads(capsys.readouterr().out)
    Draft7Validator.check_schema(schema)
    models = {name: m.get("anyOf", [m])[0] for name, m in schema["definitions"].items()}
    unexplained = [
        f"{name}.{key}"
        for name, model in {kind: schema, **models}.items()
        for key, value in model["properties"].items()
        if not value["description"]
    ]
    assert unexplained == []


@pytest.mark.parametrize(
    ("valid", "text"),
    [
        (True, "x-job: &job {run: true, timeout: 1h30m}\ntests: {t: {<<: *job, memory: 4g}}"),
        (True, "builds: {b: {run: make, when: false, network: yes, env: {A: 1.10, B: , C: on}}}"),
        (True, "tests: {t: {run: a, repeat: '${x}', retries: '2', cpus: 1.5, requires: gpu}}"),
        (True, "tests: {t: {run: a, requires: [gpu, {name: rdma, when: x == 1}]}}"),
        (True, "builds: {b: {run: a}}\nchecks: {c: {build: b, cudart: '${x}', provided: libz.so}}"),
        (True, "profiles: {bare: , one: {axes: {x: 1}}}\nexclude: {x: 2}\ninclude:\ntests:"),
        (False, "bulids: {}"),
        (False, "builds: {b: {run: a, keep_three: true}}"),
        (False, "x-job: &job {rnu: a}\ntests: {t: {<<: *job, run: a}}"),
        (False, "builds: {b: {run: a, source: {dir: ., ignroe: a}}}"),
        (False, "builds: {b: {run: a, junit: a.xml}}"),
        (False, "builds: {b: {image: a}}"),
        (False, "builds: {b: {run: [a]}}"),
        (False, "builds: {b: {run: a, network: maybe}}"),
        (False, "builds: {b: {run: a, timeout: soon}}"),
        (False, "builds: {b: {run: a}}\nchecks: {c: {build: b, cudart: dynamic}}"),
        (False, "tests: {t: {run: a, requires: [{name: rdma, if: x == 1}]}}"),
        (False, "profiles: {p: {no-cache: true}}"),
    ],
)
def test_the_schema_and_linkmatrix_agree(valid, text, tmp_path):
    (tmp_path / "matrix.yaml").write_text(HEAD + text)
    assert (faults("matrix", parsed(HEAD + text)) == []) == valid
    if valid:
        load(tmp_path / "matrix.yaml")
    else:
        with pytest.raises(InputError):
            load(tmp_path / "matrix.yaml")


@pytest.mark.parametrize("template", TEMPLATES)
def test_init_points_the_editor_at_the_schema(project, template):
    assert main(["init", "--template", template]) == 0
    text = (project.folder / "matrix.yaml").read_text()
    name = text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    Draft7Validator(json.loads((project.folder / name).read_text())).validate(parsed(text))
