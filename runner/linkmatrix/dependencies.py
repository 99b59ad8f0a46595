"""Walks a graph of dependencies."""

from collections.abc import Callable, Iterable


def closure(starts: Iterable[str], needs: Callable[[str], Iterable[str]]) -> list[str]:
    """The starts and all that they need, directly or not, each once."""
    found: dict[str, None] = {}
    waiting = list(starts)
    while waiting:
        node = waiting.pop()
        if node not in found:
            found[node] = None
            waiting += needs(node)
    return list(found)
