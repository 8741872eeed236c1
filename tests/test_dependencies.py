"""What source/ takes from other libraries is declared, and what is private to them is listed."""

import ast
import re
import sys
import tomllib
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "source"
OURS = {path.name for path in SOURCE.iterdir()}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
NAMED_TUPLE = {"_fields", "_replace", "_asdict", "_make"}  # Public, in spite of their spelling.


@cache
def modules():
    return {path: ast.parse(path.read_bytes()) for path in sorted(SOURCE.rglob("*.py"))}


@cache
def walk(tree):
    return list(ast.walk(tree))


def nodes(tree, kind):
    return [node for node in walk(tree) if isinstance(node, kind)]


def calls(tree, *functions):
    """The arguments of each call, with None for those that are no literal."""
    for call in nodes(tree, ast.Call):
        if ast.unparse(call.func).rpartition(".")[2] in functions:
            yield [each.value if isinstance(each, ast.Constant) else None for each in call.args]


def foreign_imports(tree):
    """The dotted names that are imported from other packages, the standard library included."""
    names = [alias.name for node in nodes(tree, ast.Import) for alias in node.names]
    for node in nodes(tree, ast.ImportFrom):
        if not node.level:
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    names += [arguments[0] for arguments in calls(tree, "import_module", "import_extra")]
    return {name for name in names if name and name.partition(".")[0] not in OURS}


def declared(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def extras_guarding(path):
    """The extras that the module, or a package that holds it, asks for with `import_extra`."""
    files = [path, *(folder / "__init__.py" for folder in path.parents)]
    trees = [modules()[file] for file in files if file in modules()]
    return {extra for tree in trees for _, extra in calls(tree, "import_extra")}


def extras_of_helpers(tree):
    """The extras that guard those of our modules that this one imports from."""
    paths = [
        SOURCE.joinpath(*node.module.split("."))
        for node in nodes(tree, ast.ImportFrom)
        if node.module
    ]
    return {extra for path in paths for extra in extras_guarding(path.with_suffix(".py"))}


def at_top_level(tree):
    return ast.Module(
        [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)], []
    )


def test_every_import_is_declared():
    providers = metadata.packages_distributions()
    # These wheels are MuJoCo's own parts, which `mujoco` brings.
    providers["mujoco"] = ["mujoco"]
    extras = {name: declared(lines) for name, lines in PROJECT["optional-dependencies"].items()}
    missing = set()
    for path, tree in modules().items():
        at_once = foreign_imports(at_top_level(tree))
        for name in foreign_imports(tree):
            package = name.partition(".")[0]
            if package in sys.stdlib_module_names:
                continue
            allowed = declared(PROJECT["dependencies"])
            guards = extras_guarding(path)
            if name not in at_once:  # A helper has asked for the extra by then.
                guards |= extras_of_helpers(tree)
            for extra in guards:
                allowed |= extras[extra]
            if not allowed & declared(providers.get(package, [package])):
                missing.add(f"{package} in {path.relative_to(SOURCE)}")
    assert not missing, "Declare these in pyproject.toml, or guard them with import_extra."


def is_private(name):
    return re.fullmatch(r"_[A-Za-z]\w*", name) is not None and name not in NAMED_TUPLE


def defined_names(tree):
    """Functions, classes, variables, and the attributes that are set on `self`."""
    names = {node.name for node in nodes(tree, ast.FunctionDef | ast.ClassDef)}
    names |= {node.id for node in nodes(tree, ast.Name) if isinstance(node.ctx, ast.Store)}
    for node in nodes(tree, ast.Attribute):
        if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            names.add(node.attr)
    return names


def private_uses(tree, defined_anywhere):
    """Private names that are imported, read, written or asked for, and that are not ours."""
    here = defined_names(tree)
    found = {part for name in foreign_imports(tree) for part in name.split(".")}
    for node in nodes(tree, ast.Attribute):
        is_inherited = ast.unparse(node.value) in ("self", "cls", "super()")
        if node.attr not in (defined_anywhere if is_inherited else here):
            found.add(node.attr)
    for arguments in calls(tree, "getattr", "hasattr", "setattr"):
        if arguments[1] and arguments[1] not in here:
            found.add(arguments[1])
    return set(filter(is_private, found))


def private_overrides(path, tree):
    """Private members that a class of ours replaces in a base class of another package."""
    subclasses = [node for node in nodes(tree, ast.ClassDef) if node.bases]
    if not any(
        is_private(each.name) for node in subclasses for each in nodes(node, ast.FunctionDef)
    ):
        return set()
    name = ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    module = import_module(name)
    found = set()
    for node in subclasses:
        for base in getattr(vars(module).get(node.name), "__mro__", ()):
            if base.__module__.partition(".")[0] not in OURS:
                methods = {method.name for method in nodes(node, ast.FunctionDef)}
                found |= methods & vars(base).keys()
    return set(filter(is_private, found))


def test_the_search_finds_each_kind_of_private_use():
    code = """
import torch
from hydra._internal import utils
from tenonlab_cli import _sweep
class Mine:
    def _own(self, other):
        torch._C.run(other._own, other._version, self._inherited, self._of_ours, Pair._fields)
        getattr(other, "_orig_mod", None)
"""
    found = private_uses(ast.parse(code), {"_of_ours", "_version"})
    assert found == {"_internal", "_C", "_version", "_inherited", "_orig_mod"}


def test_every_private_name_of_a_library_is_listed():
    defined_anywhere = set().union(*map(defined_names, modules().values()))
    used = set()
    for path, tree in modules().items():
        for name in private_uses(tree, defined_anywhere) | private_overrides(path, tree):
            used.add((name, path.relative_to(SOURCE).as_posix()))

    text = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    section = text.partition("### Private APIs")[2].partition("\n#")[0]
    listed = set()
    for names, file in re.findall(r"(?m)^\|[^|]*\|([^|]*)\| `([^`]*)` \|", section):
        listed |= {(name, file) for name in re.findall(r"\w+", names) if is_private(name)}
    assert used == listed, "Use a public API, or bring the table in CONTRIBUTING.md up to date."
