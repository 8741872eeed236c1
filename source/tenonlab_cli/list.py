"""Show the extensions, tasks and gym ids, robots, terms and assemblies that there are."""

import argparse
import inspect
import re
import shutil
import textwrap
from collections.abc import Iterable
from importlib import import_module

from tenonlab.base.errors import ConfigError
from tenonlab.base.extension import Extension
from tenonlab.base.files import read_text
from tenonlab.base.names import suggest
from tenonlab.config import registry
from tenonlab_cli._notices import log
from tenonlab_cli._parser import CommandParser

_SECTIONS = ("extensions", "tasks", "robots", "terms", "assemblies")
_INDENT = "  "
# The module in a YAML line such as `func: balance.terms.upright`, unless it is commented out.
_TERM_MODULE = re.compile(r"""^[^#\n]*\bfunc:\s*["']?([\w.]+)[.:]\w+""", re.MULTILINE)


def main(argv: list[str]) -> None:
    args = _parse(argv)
    broken = set(registry.load_extensions())
    sections = {
        "extensions": lambda: _extensions(broken),
        "tasks": lambda: _tasks(broken),
        "robots": _robots,
        "terms": lambda: _terms(broken),
        "assemblies": lambda: _assemblies(args.assets_dir),
    }
    paragraphs = []
    for name in args.sections or _SECTIONS:
        lines = [_INDENT + line for line in sections[name]()]
        paragraphs.append("\n".join([f"{name}:", *lines]))
    print("\n\n".join(paragraphs))


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("list", __doc__, "example: tenonlab list tasks")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(_SECTIONS)} (default: all)")
    parser.add_argument(
        "--assets_dir", help="where assemblies lie (default: TENONLAB_ASSETS, then the cache)"
    )
    args = parser.parse_args(argv)
    for name in args.sections:
        if name not in _SECTIONS:
            raise ConfigError(f"There is no list of '{name}'. {suggest(name, _SECTIONS)}")
    return args


def _extensions(broken: set[str]) -> list[str]:
    rows = []
    for extension in registry.extensions():
        version = "broken" if extension.name in broken else extension.version
        rows.append([extension.name, version, str(extension.root)])
    return _aligned(rows)


def _tasks(broken: set[str]) -> list[str]:
    rows = []
    for task in registry.tasks():
        if task.extension.name not in broken:
            rows.append([task.name, task.gym_id or "-", task.extension.name])
    return _aligned(rows)


def _robots() -> list[str]:
    rows = []
    for extension in registry.extensions():
        for path in registry.config_files(extension, "robot"):
            rows.append([path.stem, extension.name])
    return _aligned(rows)


def _terms(broken: set[str]) -> list[str]:
    """The terms by module, each under the first module that offers it."""
    modules = ["tenonlab.mdp"]
    for extension in registry.extensions():
        if extension.name not in broken:
            modules += _term_modules(extension)

    lines = []
    listed: set[object] = set()
    for module in dict.fromkeys(modules):
        terms = _terms_in(module)
        new_names = [name for name, term in terms.items() if term not in listed]
        listed.update(terms.values())
        if new_names:
            lines += [module, *_wrapped(new_names, _INDENT)]
    return lines


def _term_modules(extension: Extension) -> list[str]:
    """The extension's own modules, and any that its configs name."""
    modules = list(extension.modules)
    for path in registry.config_files(extension):
        modules += _TERM_MODULE.findall(read_text(path))
    return modules


def _terms_in(module: str) -> dict[str, object]:
    try:
        members = vars(import_module(module))
    except Exception as error:  # One module's fault must not hide the others' terms.
        log.warning("The terms of %s are left out: %r", module, error)
        return {}
    public = members.get("__all__") or [name for name in members if not name.startswith("_")]
    return {name: members[name] for name in public if _is_term(members.get(name))}


def _is_term(member: object) -> bool:
    """A term is whatever takes `env` first."""
    if not callable(member):
        return False
    try:
        parameters = list(inspect.signature(member).parameters)
    except (TypeError, ValueError):
        return False
    return parameters[:1] == ["env"]


def _assemblies(assets_dir: str | None) -> list[str]:
    from tenonlab_tasks.assembly.parts import catalogue

    return _wrapped(catalogue.available(assets_dir))


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _wrapped(names: Iterable[str], indent: str = "") -> list[str]:
    return textwrap.wrap(
        "  ".join(names),
        width=shutil.get_terminal_size().columns - len(_INDENT),
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
