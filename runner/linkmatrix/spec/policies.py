"""A link policy as it was written, in a file of its own or in a matrix's check."""

from pathlib import Path

from linkmatrix.linkcheck.policy import Policy, rule_keys
from linkmatrix.spec.yamlfile import Node, read, validate


def load_policy(path: Path) -> Policy:
    document = read(path)
    if document.data == {}:
        raise document.error("the policy is empty; give it a key, or leave --policy out")
    policy = validate(Policy, document.data, document)
    refuse_empty_rules(document)
    return policy


def refuse_empty_rules(policy: Node) -> None:
    """An empty `allow_exports` allows no export, and any empty key may undo what `<<` merged."""
    for key, value in policy.children.items():
        if key in rule_keys() and key != "allow_exports" and not value.data and not value.overrides:
            raise value.error(f"{key} is empty, so it checks nothing; fill it in, or leave it out")
