"""Walks a graph of dependencies."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Node = TypeVar("Node", str, int)


def closure(starts: Iterable[Node], needs: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The starts and all that they need, directly or not, each once."""
    found: dict[Node, None] = {}
    waiting = list(starts)
    while waiting:
        node = waiting.pop()
        if node not in found:
            found[node] = None
            waiting += needs(node)
    return list(found)
