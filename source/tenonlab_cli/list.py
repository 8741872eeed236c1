"""Show the extensions, tasks and gym ids, robots, terms and assemblies that there are."""

import inspect
import logging
import re
import shutil
import textwrap
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from tenonlab.base.errors import ConfigError
from tenonlab.base.extension import Extension
from tenonlab.base.files import read_text
from tenonlab.base.names import suggest
from tenonlab.config import registry
from tenonlab_cli._parser import CommandParser

_FUNC = re.compile(r"""^[^#\n]*\bfunc:\s*["']?([\w.]+)[.:]\w+""", re.MULTILINE)


def main(argv: list[str]) -> None:
    sections: dict[str, Callable[[], list[str]]] = {
        "extensions": lambda: _extensions(broken),
        "tasks": lambda: _tasks(broken),
        "robots": _robots,
        "terms": lambda: _terms(broken),
        "assemblies": lambda: _assemblies(args.assets_dir),
    }
    parser = CommandParser("list", __doc__, "example: tenonlab list tasks")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)} (default: all)")
    parser.add_argument(
        "--assets_dir", help="where assemblies lie (default: TENONLAB_ASSETS, then the cache)"
    )
    args = parser.parse_args(argv)
    for name in args.sections:
        if name not in sections:
            raise ConfigError(f"There is no list of '{name}'. {suggest(name, sections)}")
    broken = registry.load_extensions()
    print(
        "\n\n".join(
            "\n  ".join([f"{name}:", *sections[name]()]) for name in args.sections or sections
        )
    )


def _extensions(broken: dict[str, str]) -> list[str]:
    every = registry.extensions()
    return _aligned(
        [
            (each.name, "broken" if each.name in broken else each.version, str(each.root))
            for each in every
        ]
    )


def _tasks(broken: dict[str, str]) -> list[str]:
    sound = [task for task in registry.tasks() if task.extension.name not in broken]
    return _aligned([(task.name, task.gym_id or "-", task.extension.name) for task in sound])


def _robots() -> list[str]:
    every = registry.extensions()
    return _aligned(
        [(path.stem, each.name) for each in every for path in registry.config_files(each, "robot")]
    )


def _terms(broken: dict[str, str]) -> list[str]:
    """Whatever takes `env` first, in the stock module, in an extension's own, and in any that a config names."""
    sound = [extension for extension in registry.extensions() if extension.name not in broken]
    lines: list[str] = []
    seen: set[object] = set()
    for name in dict.fromkeys(
        ["tenonlab.mdp", *(module for extension in sound for module in _modules(extension))]
    ):
        try:
            members = vars(import_module(name))
        except Exception as error:  # One module's fault must not hide the others' terms.
            logging.getLogger("tenonlab").warning("The terms of %s are left out: %r", name, error)
            continue
        public = members.get("__all__") or [key for key in members if not key.startswith("_")]
        terms = [key for key in public if _is_term(members.get(key)) and members[key] not in seen]
        seen.update(members[key] for key in terms)
        lines += [name, *_wrapped(terms, "  ")] if terms else []
    return lines


def _modules(extension: Extension) -> Iterator[str]:
    yield from extension.modules
    for path in registry.config_files(extension):
        yield from _FUNC.findall(read_text(path))


def _is_term(member: object) -> bool:
    try:
        return next(iter(inspect.signature(member).parameters), None) == "env"  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False


def _assemblies(assets_dir: str | None) -> list[str]:
    from tenonlab_tasks.assembly.parts import catalogue

    return _wrapped(catalogue.available(assets_dir))


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _wrapped(names: list[str], indent: str = "") -> list[str]:
    width = shutil.get_terminal_size().columns - 2
    whole: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.wrap(
        "  ".join(names), width, initial_indent=indent, subsequent_indent=indent, **whole
    )
