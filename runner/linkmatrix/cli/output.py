"""What all commands print with."""

import json


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))
