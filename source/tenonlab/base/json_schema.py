"""The annotations that `schema.py` checks a config against, as a JSON Schema for editors.

One file is seldom a whole config. So no key is required, and any value may be null or a `${...}`.
"""

import dataclasses
import inspect
import math
import types
import typing
from collections import abc
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from tenonlab.base.descriptions import descriptions_of, summary_of
from tenonlab.base.schema import CallCfg, annotation_of, fixed_length

Schema = dict[str, Any]

DRAFT = "http://json-schema.org/draft-07/schema#"  # the newest that every editor knows
_REFERENCE = r"\$\{|^\?\?\?$"
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", type(None): "null"}
_SUPPLIED_AFTER_ENV = "mask"


class SchemaWriter:
    """Turns types into schemas, and gathers the definitions that those refer to.

    Args:
        stock: The functions and classes that a `func` may name, by their dotted names. The
            `params` of these are checked. Those of any other are left alone.
    """

    def __init__(self, stock: Mapping[str, Callable[..., object]]) -> None:
        self._stock = stock
        self.definitions: dict[str, Schema] = {}

    def of(self, annotation: object) -> Schema:
        """The schema of a type. One that a config cannot express accepts anything."""
        origin = typing.get_origin(annotation) or annotation
        inner = typing.get_args(annotation)
        if origin is Annotated:
            return self.of(inner[0])
        if origin in (typing.Union, types.UnionType):
            options = [self.of(option) for option in inner if option is not type(None)]
            return options[0] if len(options) == 1 else {"anyOf": options}
        if origin is Literal:
            return {"anyOf": [{"enum": list(inner)}, _of_type("null")]}
        if isinstance(origin, type) and dataclasses.is_dataclass(origin):
            return self._defined(origin.__name__, lambda: self.of_dataclass(origin))
        if origin in (dict, abc.Mapping):
            return _of_type("object", additionalProperties=self.of(inner[1]) if inner else {})
        if origin in (list, tuple, abc.Sequence):
            return self._of_sequence(annotation)
        if origin is str:
            return {"type": ["string", "null"]}
        return _of_type(_JSON_TYPES[origin]) if origin in _JSON_TYPES else {}

    def of_dataclass(self, section: type) -> Schema:
        schema = self._of_signature(section)
        if issubclass(section, CallCfg):
            first = section.supplied[0]
            schema["allOf"] = [self._defined(f"stock_{first}", lambda: self._of_stock(first))]
        return schema

    def _of_sequence(self, annotation: object) -> Schema:
        items = [self.of(each) for each in typing.get_args(annotation) if each is not Ellipsis]
        length = fixed_length(annotation)
        if length is None:
            return _of_type("array", items=items[0] if items else {})
        return _of_type("array", items=items, minItems=length, maxItems=length)

    def _of_signature(self, target: Callable[..., object], skip: int = 0) -> Schema:
        descriptions = descriptions_of(target)
        properties = {}
        takes_any_name = False
        for parameter in list(inspect.signature(target).parameters.values())[skip:]:
            if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                takes_any_name |= parameter.kind == parameter.VAR_KEYWORD
                continue
            schema = self.of(annotation_of(target, parameter))
            if parameter.name in descriptions:
                schema["description"] = descriptions[parameter.name]
            if _is_json_scalar(parameter.default):
                schema["default"] = parameter.default
            properties[parameter.name] = schema
        schema = _of_type("object", properties=properties, additionalProperties=takes_any_name)
        return schema | {"description": summary_of(target)}

    def _of_stock(self, first: str) -> Schema:
        """The choices of `func` that take `first` as their first argument, and their `params`."""
        cases = []
        choices = []
        for name, target in self._stock.items():
            parameters = list(inspect.signature(target).parameters)
            if parameters[:1] != [first]:
                continue
            skip = 2 if parameters[1:2] == [_SUPPLIED_AFTER_ENV] else 1
            is_named = {"properties": {"func": {"const": name}}, "required": ["func"]}
            params = {"properties": {"params": self._of_signature(target, skip)}}
            cases.append({"if": is_named, "then": params})
            choices.append({"const": name, "description": summary_of(target)})

        packages = {name.rpartition(".")[0].replace(".", r"\.") for name in self._stock}
        of_ones_own = {
            "not": {"type": "string", "pattern": rf"^({'|'.join(sorted(packages))})\.\w+$"}
        }
        return {"properties": {"func": {"anyOf": [*choices, of_ones_own]}}, "allOf": cases}

    def _defined(self, name: str, define: Callable[[], Schema]) -> Schema:
        if name not in self.definitions:
            self.definitions[name] = {}  # Taken, since a type may contain itself.
            self.definitions[name] = define()
        # In this draft, keys beside a `$ref` would be ignored.
        return {"allOf": [{"$ref": f"#/definitions/{name}"}]}


def _of_type(name: str, **keywords: object) -> Schema:
    """A `pattern` holds for text alone, so this lets through no text but a reference."""
    return {"type": sorted({name, "string", "null"}), "pattern": _REFERENCE, **keywords}


def _is_json_scalar(value: object) -> bool:
    return isinstance(value, bool | int | str) or (
        isinstance(value, float) and math.isfinite(value)
    )
