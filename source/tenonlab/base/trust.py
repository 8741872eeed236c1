"""Keeping a stored file, which may be a stranger's, from running code.

A config names functions and classes, and building it imports and calls them. A stored file may
name only code that the user keeps for Tenon Lab:

- Tenon Lab's own terms;
- extensions, and installed packages that depend on `tenonlab`;
- the user's own modules, which are not installed;
- for an agent, the classes of rsl_rl and those of torch that a network or a logger is made of.

Each step of a dotted name is judged before it is taken, so nothing else is even imported.
"""

import inspect
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from tenonlab.base.errors import FileError
from tenonlab.base.extension import ENTRY_POINTS, find_extensions
from tenonlab.base.origin import Origin
from tenonlab.base.schema import ConfigValue

_OURS = ("tenonlab", "tenonlab_tasks", "tenonlab_rl", "tenonlab_cli")
_AGENT_MODULES = (
    "rsl_rl",
    "torch.nn",
    "torch.optim",
    "torch.distributions",
    "torch.utils.tensorboard",
)
_KEY_OF_A_NAME = re.compile(r"(\w+_)?(func|class_name)")
_DEPENDS_ON_US = re.compile(r"tenonlab(?![\w.-])", re.IGNORECASE)


class _Refused(Exception):
    """Its text says where a name leads."""


def untrusted(path: Path, deed: str) -> FileError:
    """The refusal of a stored file for what it would do."""
    return FileError(
        f"{path} {deed}. A stored file may not, in case it is a stranger's. "
        "If you trust whoever made it, add trust=true."
    )


def refuse_untrusted_names(data: ConfigValue, origin: Origin) -> None:
    """Raise if resolved data from a stored file names code that it may not.

    A name that leads nowhere passes, and is reported by whatever looks it up.
    """
    if origin.stored_in is None or origin.trust:
        return
    typed = " ".join(origin.typed)
    for key, name in _names_in(data, ""):
        if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", typed):
            continue
        try:
            _follow(name, for_agent=key.startswith("agent.") or key.endswith("class_name"))
        except _Refused as refusal:
            raise untrusted(origin.stored_in, f"names {name} at {key}, {refusal}") from None


def _names_in(value: ConfigValue, key: str) -> Iterator[tuple[str, str]]:
    """Each name of a function or a class, with its dotted key."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return
    for name, item in value.items():
        inner_key = f"{key}.{name}" if key else str(name)
        if isinstance(item, str) and _KEY_OF_A_NAME.fullmatch(str(name)):
            yield inner_key, item
        yield from _names_in(item, inner_key)


def _follow(name: str, for_agent: bool) -> None:
    first, *steps = name.replace(":", ".").split(".")
    if not steps:
        if for_agent:
            _follow_bare_name(name)
        return
    if not first:
        return
    _require_allowed_module(first, for_agent)
    found = _imported(first)
    for step in steps:
        found = [each for owner in found for each in _take_step(owner, step, for_agent)]
    for each in found:
        _require_allowed_kind(each)


def _follow_bare_name(name: str) -> None:
    """rsl_rl looks for such a name in each of its subpackages, and takes whatever it finds."""
    for part in ("algorithms", "env", "extensions", "models", "modules", "runners", "utils"):
        module = import_module(f"rsl_rl.{part}")
        if hasattr(module, name):
            _follow(f"{module.__name__}.{name}", for_agent=True)


def _take_step(owner: object, step: str, for_agent: bool) -> list[object]:
    """All that `owner.step` may mean: an attribute, a submodule, or one of each."""
    if step.startswith("__"):
        raise _Refused("which leads into Python's own machinery")
    found = [getattr(owner, step)] if hasattr(owner, step) else []
    if isinstance(owner, ModuleType) and hasattr(owner, "__path__") and step:
        submodule = f"{owner.__name__}.{step}"
        _require_allowed_module(submodule, for_agent)
        found += _imported(submodule)
    for each in found:
        _require_allowed_module(_home_of(each), for_agent)
    return found


def _imported(module: str) -> list[object]:
    try:
        return [import_module(module)]
    except ImportError:
        return []


def _require_allowed_module(module: str, for_agent: bool) -> None:
    on_the_way = any(_is_within(allowed, (module,)) for allowed in _AGENT_MODULES)
    if not (for_agent and (on_the_way or _is_within(module, _AGENT_MODULES))):
        _require_related(module.partition(".")[0])


def _require_allowed_kind(found: object) -> None:
    """Of a library, and of Tenon Lab itself, only what is made to be named in a config."""
    home = _home_of(found)
    if _is_within(home, ("rsl_rl", "torch")):
        if not (inspect.isclass(found) and _is_within(home, _AGENT_MODULES)):
            raise _Refused("which is no class that configures an agent")
    elif _is_within(home, _OURS) and callable(found) and not _is_term(found):
        raise _Refused("which is a part of Tenon Lab, but no term")


def _is_term(found: Callable[..., object]) -> bool:
    try:
        parameters = list(inspect.signature(found).parameters)
    except (TypeError, ValueError):
        return False
    return parameters[:1] in (["env"], ["blueprint"], ["task_keys"])


def _home_of(found: object) -> str:
    """The module that defines it."""
    while isinstance(found, partial):
        found = found.func
    if isinstance(found, ModuleType):
        return found.__name__
    return getattr(found, "__module__", None) or "builtins"


def _is_within(name: str, packages: tuple[str, ...]) -> bool:
    return any(name == package or name.startswith(f"{package}.") for package in packages)


def _require_related(package: str) -> None:
    """Refuse a top-level package that has nothing to do with Tenon Lab. It is not imported."""
    if package in _OURS or package == "__main__":
        return
    places = _places_of(package)
    is_installed = any({"site-packages", "dist-packages"} & set(place.parts) for place in places)
    standard_library = Path(sysconfig.get_path("stdlib")).resolve()
    is_standard = any(place.is_relative_to(standard_library) for place in places)
    is_builtin = not places and package in (*sys.stdlib_module_names, *sys.builtin_module_names)
    if is_builtin or (is_standard and not is_installed):
        raise _Refused("which leads into the standard library")

    extensions, _ = find_extensions()
    for extension in extensions:
        if any(module.partition(".")[0] == package for module in extension.modules):
            return
    owners = _distributions_of(package)
    if (owners or is_installed) and not (owners and all(map(_is_for_tenon_lab, owners))):
        raise _Refused(f"which leads into {package}, a package that does not depend on Tenon Lab")


def _places_of(package: str) -> list[Path]:
    try:
        spec = find_spec(package)
    except ValueError:  # A module that was made in memory.
        return []
    if spec is None:
        return []
    files = [spec.origin] if spec.has_location and spec.origin else []
    return [Path(place).resolve() for place in (*files, *(spec.submodule_search_locations or ()))]


def _distributions_of(package: str) -> list[metadata.Distribution]:
    """An editable install may list no files, and is then found by its name."""
    names = _providers(tuple(sys.path)).get(package, [package])
    return [found for name in names for found in metadata.distributions(name=name)]


@lru_cache(maxsize=1)
def _providers(search_path: tuple[str, ...]) -> Mapping[str, list[str]]:
    """The distributions of each package. Listing them takes a second, so it is done once a path."""
    return metadata.packages_distributions()


def _is_for_tenon_lab(distribution: metadata.Distribution) -> bool:
    is_extension = any(entry.group == ENTRY_POINTS for entry in distribution.entry_points)
    return is_extension or any(map(_DEPENDS_ON_US.match, distribution.requires or ()))
