"""pydantic's errors, reworded for someone who is looking at a YAML file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from linkmatrix.typed import words

if TYPE_CHECKING:
    from linkmatrix.errors import InputError
    from linkmatrix.spec.yamlfile import Node

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "finite_number": "a finite number",
    "float_parsing": "a number",
    "int_parsing": "a whole number",
    "list_type": "a list",
    "model_attributes_type": "a mapping",
    "model_type": "a mapping",
    "string_type": "text",
    "tuple_type": "a list",
}
_MOST_LISTED = 24


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    return f"unknown {what} {name!r}; {suggestion(name, valid)}"


def suggestion(name: str, valid: Iterable[str]) -> str:
    """The nearest valid name, or else the choices."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    items = words(name)
    if len(items) > 1 and set(items) <= set(by_lower_case.values()):
        return f"several are written as a list: [{', '.join(items)}]"
    if close := get_close_matches(name.lower()[:100], by_lower_case, n=1):
        return f"did you mean {by_lower_case[close[0]]!r}?"
    choices = [each if each.isprintable() else repr(each) for each in by_lower_case.values()]
    if not choices:
        return "there is none to choose from"
    more = ", ..." if len(choices) > _MOST_LISTED else ""
    return f"the choices are {', '.join(choices[:_MOST_LISTED])}{more}"


def validate(model: type[Model], data: object, node: "Node", label: str = "") -> Model:
    """`data`, which was written at `node`, as a `model`."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        raise _input_error(model, failure.errors(), node, label) from None


def validate_partly(
    model: type[BaseModel], node: "Node", label: str, undecided: Callable[[object], bool]
) -> None:
    """Report every fault but those of values that are still `undecided`."""
    try:
        model.model_validate(node.data)
    except ValidationError as failure:
        errors = [
            error
            for error in failure.errors()
            if error["type"] in ("extra_forbidden", "missing")
            or error["type"].endswith("_type")
            or not (undecided(error["input"]) or undecided(node.at(*error["loc"]).data))
        ]
        if errors:
            raise _input_error(model, errors, node, label) from None


def _input_error(
    model: type[BaseModel], errors: Sequence[ErrorDetails], node: "Node", label: str
) -> "InputError":
    # A misspelt key also makes the right one missing. Of a union's errors, the deepest is the
    # one about the form that the writer meant.
    def rank(error: ErrorDetails) -> tuple[bool, int]:
        return error["type"] != "extra_forbidden", -len(_written_steps(node, error["loc"]))

    error = min(errors, key=rank)
    steps = _written_steps(node, error["loc"])
    if error["type"] == "extra_forbidden":
        steps = steps[:-1]
    trail = ".".join([label, *(step for step in steps if isinstance(step, str))]).strip(".")
    trail = trail.partition("=")[0]  # of `env: {TOKEN=secret}`
    message = _reword(model, error)
    return node.at(*error["loc"]).error(f"{trail}: {message}" if trail else message)


def _written_steps(node: "Node", location: Sequence[str | int]) -> list[str | int]:
    steps = []
    for step in location:
        if step in node.children:
            steps.append(step)
            node = node.children[step]
    return steps


def _reword(model: type[BaseModel], error: ErrorDetails) -> str:
    kind, location, given = error["type"], error["loc"], error["input"]
    if kind == "extra_forbidden":
        return unknown("key", str(location[-1]), _keys_at(model, location[:-1]))
    if kind == "missing":
        return f"the key {location[-1]!r} is required"
    if kind == "value_error":
        return error["msg"].removeprefix("Value error, ")
    if kind in ("too_short", "string_too_short") and not given:
        return "cannot be empty"
    expected = _EXPECTED.get(kind) or error["msg"].removeprefix("Input should be ")
    if isinstance(given, str) and {"env", "args"}.intersection(location):
        return f"expected {expected}, as in {{NAME: value}}"  # what was given may be a secret
    return f"expected {expected}, not {_describe(given)}"


def _describe(given: object) -> str:
    if isinstance(given, dict):
        return "a mapping"
    if isinstance(given, list | tuple):
        return "a list"
    return "an empty value" if given == "" else repr(str(given)[:80])


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    fields = _fields([model])
    for step in location:
        if isinstance(step, str) and step in fields:
            fields = _fields(_models_in(fields[step])) or fields
    return list(fields)


def _fields(models: Iterable[type[BaseModel]]) -> dict[str, Any]:
    return {
        field.alias or name: field.annotation
        for model in models
        for name, field in model.model_fields.items()
    }


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
