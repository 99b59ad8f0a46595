import json
import random

import yaml
from docs_examples import blocks

from linkmatrix.errors import InputError
from linkmatrix.plan.planner import make_plan
from linkmatrix.spec.matrix import load

MISFITS = ["", "x", "${layer}", [], [""], [[]], ["${layer}"], {}, [{}], {"when": []}, {"name": {}}]


def places(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if not isinstance(data[key], str):
            yield from places(data[key])


def test_any_misfit_value_gives_a_plan_or_an_error_with_its_place(tmp_path):
    path = tmp_path / "matrix.yaml"
    examples = [
        json.dumps(yaml.load(e, yaml.BaseLoader)) for e in blocks("reference/matrix.md", "yaml")
    ]
    generator = random.Random(0)
    for _ in range(400):
        data = json.loads(generator.choice(examples))
        holder, key = generator.choice(list(places(data)))
        holder[key] = generator.choice(MISFITS)
        path.write_text(json.dumps(data))
        try:
            plan = make_plan(load(path))
        except InputError as error:
            assert str(error).startswith(f"{path}:1: "), data
        else:
            assert plan.cells or plan.warnings, data
