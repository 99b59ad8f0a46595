import hashlib
import json


def test_a_builds_statement_names_its_inputs_and_outputs_and_survives_the_cache(in_docker):
    in_docker.write("code/file", "text")
    in_docker.matrix("""
        builds:
          low: {image: base, run: 'true'}
          top: {image: base, needs: [low], source: {dir: code}, run: cp file $OUT}
        """)
    texts = []
    for _ in ("built", "cached"):
        ran = in_docker.run()
        texts.append(
            (in_docker.folder / "reports/latest" / ran.job("top")["provenance"]).read_text()
        )
    assert texts[0] == texts[1]
    statement = json.loads(texts[0])
    assert statement["predicateType"] == "https://slsa.dev/provenance/v1"
    file = {"name": "file", "digest": {"sha256": hashlib.sha256(b"text").hexdigest()}}
    assert file in statement["subject"]
    definition = statement["predicate"]["buildDefinition"]
    assert definition["externalParameters"]["run"] == "cp file $OUT"
    inputs = {each["name"]: each["digest"] for each in definition["resolvedDependencies"]}
    assert list(inputs) == ["image", "source", "need low"]
    assert inputs["image"]["linkmatrixImage"] == ran.job("base")["output"]
    assert inputs["need low"]["linkmatrixTree"] == ran.job("low")["output"]
