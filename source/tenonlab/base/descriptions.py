"""What the source says of a dataclass's fields and a function's parameters."""

import ast
import dataclasses
import inspect
import itertools
import re
from collections.abc import Callable

_ARGS = re.compile(r"^Args:\n((?: .*\n?)+)", re.MULTILINE)
_ARGUMENT = re.compile(r"^ {4}(\w+): (.*(?:\n {5}.*)*)", re.MULTILINE)


def summary_of(target: object) -> str:
    """The first paragraph of its docstring, on one line."""
    text = inspect.getdoc(target) or ""
    is_generated = dataclasses.is_dataclass(target) and re.match(r"\w+\(", text)
    return "" if is_generated else _on_one_line(text.partition("\n\n")[0])


def descriptions_of(target: Callable[..., object]) -> dict[str, str]:
    """By name: the strings below a dataclass's fields, or else the entries under `Args:`."""
    found: dict[str, str] = {}
    if isinstance(target, type) and dataclasses.is_dataclass(target):
        for owner in filter(dataclasses.is_dataclass, reversed(target.__mro__)):
            found |= _below_fields(owner)
        return found
    for documented in (target, getattr(target, "__init__", None)):
        if section := _ARGS.search(inspect.getdoc(documented) or ""):
            found |= {name: _on_one_line(text) for name, text in _ARGUMENT.findall(section[1])}
    return found


def _below_fields(owner: type) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(owner)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for statement, following in itertools.pairwise(definition.body):
        match statement, following:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = _on_one_line(text)
    return found


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
