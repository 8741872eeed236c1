"""A MkDocs hook that fills the pages of docs/reference/ from the docstrings.

A page asks with a comment, which a git host does not show:

    <!-- reference: tenonlab.sim.entity.Entity -->         a class, with all that it documents
    <!-- reference: tenonlab.base.state.State zeros -->    a class, with these members alone
    <!-- reference: tenonlab.math.masks -->                a module's public functions
    <!-- reference: rewards -->                            one of the lists of `groups`

Griffe reads the source without importing it, and mkdocstrings renders it. This hook chooses the
objects, and gathers what each inherits, so that an entry can be read without its base classes.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import griffe
from mkdocs.config.defaults import MkDocsConfig

KINDS = ("actions", "observations", "commands", "rewards", "terminations", "events", "curricula")

_REQUEST = re.compile(r"^<!-- reference: (.+) -->$", re.MULTILINE)
_RETURNS = re.compile(r"^Returns:((?:\n .+)+)", re.MULTILINE)
_SUPPLIED = ("self", "env", "blueprint")  # by the caller, and not by a config
_LISTED_BY_NAME = ("SceneEntityCfg", "Sensor", "SampledSensor")  # No config names one as `func`.


class Entry(NamedTuple):
    """One heading of the reference."""

    path: str
    source: griffe.Object
    is_configured: bool = False
    """A config gives its parameters, so its Python signature is not shown."""
    members: Sequence[str] | None = None
    """The fields and methods to show. None: all that are documented."""


def on_page_markdown(markdown: str, config: MkDocsConfig, **_: object) -> str:
    handler = config.plugins["mkdocstrings"].get_handler("python")

    def fill(request: re.Match[str]) -> str:
        package = handler.collect("tenonlab", handler.get_options({}))
        return "\n".join(map(_directive, _entries_for(package, *request[1].split())))

    return _REQUEST.sub(fill, markdown)


def entries(package: griffe.Module, markdown: str) -> Iterator[Entry]:
    """All that a page asks for."""
    for request in _REQUEST.findall(markdown):
        yield from _entries_for(package, *request.split())


def groups(package: griffe.Module) -> dict[str, list[Entry]]:
    """The stock terms by kind, the sensors with their `data`, and the types that both take."""
    found: dict[str, list[Entry]] = {name: [] for name in (*KINDS, "sensors")}
    for path, term in _exports(package["mdp"]):
        found[_kind_of(term)].append(Entry(path, term, is_configured=True, members=()))
    for path, sensor in _exports(package["sim.sensors"]):
        found["sensors"].append(Entry(path, sensor, is_configured=True))
        if f"{sensor.name}Data" in sensor.module.members:
            data = _resolved(sensor.module[f"{sensor.name}Data"])
            found["sensors"].append(Entry(data.path, data))

    types: dict[str, griffe.Object] = {}
    for group in found.values():
        for entry in group:
            if entry.is_configured:
                _add_types(entry.source, types)
    found["types"] = [
        Entry(each.path, each, is_configured=each.is_class, members=())
        for each in sorted(types.values(), key=lambda each: each.name)
    ]
    return found


def parameters(source: griffe.Object, is_configured: bool) -> list[griffe.DocstringParameter]:
    """Each parameter, with the nearest description of it. That is empty if there is none."""
    if source.is_attribute:
        return []
    described = fields(source) if "dataclass" in source.labels else {}
    for owner in reversed(_lineage(source)):
        for documented in (owner.members.get("__init__"), owner):
            for section in _sections(documented, griffe.DocstringSectionParameters):
                described |= {each.name.lstrip("*"): each.description for each in section.value}
    return [
        griffe.DocstringParameter(
            each.name,
            description=described.get(each.name, ""),
            annotation=each.annotation,
            value=_default_of(each, source),
        )
        for each in _given(source, is_configured)
    ]


def fields(source: griffe.Object) -> dict[str, str]:
    """A class's public attributes and properties, with their descriptions, which may be empty."""
    found: dict[str, str] = {}
    for owner in reversed(_lineage(source)) if source.is_class else ():
        for section in _sections(owner, griffe.DocstringSectionAttributes):
            found |= {each.name: each.description for each in section.value}
        for name, member in owner.attributes.items():
            if not name.startswith("_") and "ClassVar" not in member.source:
                found[name] = _text_of(member) or found.get(name, "")
    return found


def methods_shown(entry: Entry) -> list[str]:
    source = entry.source
    if entry.members is not None:
        return [name for name in entry.members if name not in fields(source)]
    overridden = {name for base in _lineage(source)[1:] for name in base.members}
    return [
        name
        for name, method in source.functions.items()
        if method.docstring and not name.startswith("_") and name not in overridden
    ]


def fields_shown(entry: Entry) -> dict[str, str]:
    """Those in the entry's table of fields, with their descriptions."""
    source = entry.source
    shown = {name: text for name, text in fields(source).items() if text}
    if entry.members is not None:
        shown = {name: shown[name] for name in entry.members if name in fields(source)}
    if "dataclass" in source.labels:
        shown = {name: text for name, text in shown.items() if name not in source.parameters}
    return shown


def result_of(term: griffe.Object) -> str:
    """What a function returns, or a call of a class's instance."""
    if term.is_class:
        return _text_of(term.all_members.get("__call__"))
    # Griffe would take the text before a colon for a type.
    found = _RETURNS.search(_text_of(term))
    return " ".join(found[1].split()) if found else ""


def _entries_for(package: griffe.Module, name: str, *members: str) -> list[Entry]:
    if "." not in name:
        return groups(package)[name]
    source = _resolved(package.modules_collection[name])
    if source.is_module:
        own = [each for each in source.functions.values() if not each.is_alias]
        return [Entry(each.path, each) for each in own if not each.is_private]
    return [Entry(name, source, members=members or None)]


def _exports(module: griffe.Module) -> Iterator[tuple[str, griffe.Object]]:
    for name in map(str, module.exports):
        if name not in _LISTED_BY_NAME:
            yield f"{module.path}.{name}", _resolved(module[name])


def _kind_of(term: griffe.Object) -> str:
    """A term declares no kind. Its base class, its call and its result's shape tell it."""
    bases = [owner.name for owner in _lineage(term)]
    if "ActionTerm" in bases:
        return "actions"
    if "CommandTerm" in bases:
        return "commands"
    call = term.all_members["__call__"] if term.is_class else term
    if "mask" in call.parameters:
        return "events" if str(call.returns) == "None" else "curricula"
    result = result_of(term)
    if "(num_envs,)" not in result:
        return "observations"
    return "terminations" if result.startswith("Booleans") else "rewards"


def _add_types(source: griffe.Object, found: dict[str, griffe.Object]) -> None:
    """Add the classes and aliases of ours that `source` names as types, and theirs in turn."""
    if source.is_attribute:
        annotations = [source.value]
    else:
        annotations = [each.annotation for each in _given(source, is_configured=True)]
    for annotation in annotations:
        for part in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else ():
            if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("tenonlab."):
                named = _resolved(source.modules_collection[part.canonical_path])
                is_type = not named.is_module and not named.is_private
                if is_type and named.path not in found and named.name not in _LISTED_BY_NAME:
                    found[named.path] = named
                    _add_types(named, found)


def _directive(entry: Entry) -> str:
    """Complete the entry's docstring, and return the lines that have mkdocstrings render it."""
    source = entry.source
    methods = methods_shown(entry)
    for name in methods:
        _complete(Entry(name, source[name]))  # A name that the class has lost fails here.
    _complete(entry)
    if not entry.is_configured:
        return _rendered(entry.path, members=methods)
    # A function's separate signature would only repeat the heading. Methods keep theirs.
    own = _rendered(
        entry.path, members=[], show_signature=False, separate_signature=source.is_class
    )
    below = [_rendered(f"{entry.path}.{name}", heading_level=4) for name in methods]
    return "\n".join([own, *below])


def _rendered(path: str, **options: object) -> str:
    return f"::: {path}\n    options: {json.dumps(options)}\n"


def _complete(entry: Entry) -> None:
    source = entry.source
    sections = _sections(source, griffe.DocstringSectionText)
    constructor = source.all_members.get("__init__") if source.is_class else None
    if _sections(constructor, griffe.DocstringSectionParameters):
        sections += _sections(constructor, griffe.DocstringSectionText)

    given = parameters(source, entry.is_configured)
    is_described = not entry.members and any(each.description for each in given)
    if given and (entry.is_configured or is_described):
        sections.append(griffe.DocstringSectionParameters(given))
    if result := result_of(source):
        sections.append(griffe.DocstringSectionText(f"**Returns:** {result}"))
    sections += _sections(source, griffe.DocstringSectionRaises)

    if shown := fields_shown(entry):
        rows = [f"| `{name}` | {' '.join(text.split())} |" for name, text in shown.items()]
        table = "\n".join(["| Field | Description |", "| --- | --- |", *rows])
        sections.append(griffe.DocstringSectionText(table))

    source.docstring = source.docstring or griffe.Docstring("", parent=source)
    source.docstring.parsed = sections


def _given(source: griffe.Object, is_configured: bool) -> list[griffe.Parameter]:
    supplied = (*_SUPPLIED, "mask") if is_configured else _SUPPLIED
    return [each for each in source.parameters if each.name not in supplied]


def _default_of(parameter: griffe.Parameter, source: griffe.Object) -> str | griffe.Expr | None:
    """A constant's value tells a reader more than its name."""
    default = parameter.default
    if isinstance(default, griffe.ExprName) and default.canonical_path.startswith("tenonlab."):
        constant = _resolved(source.modules_collection[default.canonical_path])
        return constant.value if constant.is_attribute else default
    return default


def _sections(source: griffe.Object | None, kind: type) -> list:
    """They are parsed afresh, because `_complete` replaces those that Griffe keeps."""
    if source is None or source.docstring is None:
        return []
    options = {"returns_multiple_items": False, "returns_named_value": False}
    parsed = griffe.parse_google(source.docstring, **options)
    return [section for section in parsed if isinstance(section, kind)]


def _text_of(source: griffe.Object | None) -> str:
    return source.docstring.value if source is not None and source.docstring else ""


def _lineage(source: griffe.Object) -> list[griffe.Object]:
    return [source, *source.mro()] if source.is_class else [source]


def _resolved(member: griffe.Object | griffe.Alias) -> griffe.Object:
    return member.final_target if member.is_alias else member
