"""The public Python names: finding them in the docs, resolving them, and describing them."""

import fnmatch
import inspect
import json
import pkgutil
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import reduce
from pathlib import Path

import griffe
import torch

import tenonlab
from tools.docs import reference

# The docs name these classes, but nobody is told to construct one.
_BUILT_FOR_THE_USER = (
    "Backend",
    "Data",
    "Dump",
    "Entity",
    "Fault",
    "Manager",
    "ManagerBasedRLEnv",
    "Random",
    "Scene",
    "Shape",
    "State",
)
# The group of the entry points looks like a dotted name.
_NOT_PYTHON = ("tenonlab.extensions",)
_DOTTED = re.compile(r"(?<![\w/.-])tenonlab(?:_[a-z]+)?(?:\.[A-Za-z_]\w*)+")
_IMPORT = re.compile(r"(?m)^from (tenonlab[\w.]*) import ([\w, ]+)")


@contextmanager
def live_objects(release: Path) -> Iterator[dict[str, object]]:
    """An object of each kind whose attributes are public, reached as the docs reach it."""
    from tenonlab.config.compose import compose
    from tenonlab.guard import FaultError
    from tenonlab.guard.dump import Dump
    from tenonlab.mdp import SceneEntityCfg
    from tenonlab.profiler import Profiler
    from tenonlab_deploy import Skill
    from tenonlab_rl.checkpoint import Checkpoint
    from tenonlab_rl.gymnasium import NumpyEnv, NumpyVectorEnv
    from tenonlab_rl.torchrl import TorchRLEnv

    load = pkgutil.resolve_name("tenonlab_tasks.assembly.parts.assembly.load")
    find = pkgutil.resolve_name("tenonlab_tasks.assembly.parts.catalogue.find")
    with ExitStack() as stack:
        env = stack.enter_context(tenonlab.make("velocity", 2))
        with Profiler(env) as profiler:
            env.step(torch.zeros(env.action_space.shape))
        adapters = {
            "numpy_env": NumpyEnv,
            "numpy_vector_env": NumpyVectorEnv,
            "torchrl_env": TorchRLEnv,
        }
        objects = {}
        for name, adapter in adapters.items():
            objects[name] = stack.enter_context(closing(adapter(tenonlab.make("ant", 1))))
        if (release / "assembly" / "skill.onnx").exists():  # The first release wrote none.
            objects["skill"] = Skill(release / "assembly")
        fault = Dump.load(next(release.glob("faults/*.npz"))).fault
        yield objects | {
            "env": env,
            "robot": env.scene["robot"],
            "contact_sensor": env.scene["contact_forces"],
            "blueprint": env.scene.blueprint,
            "observation_group": env.observation_manager.groups["policy"],
            "reward_cfg": env.reward_manager.get_term_cfg("fall"),
            "asset_cfg": SceneEntityCfg("robot"),
            "soft_dtw": tenonlab.SoftDTW(),
            "profiler": profiler,
            "span": profiler.spans["physics"],
            "config": compose(["task=ant"]),
            "checkpoint": Checkpoint(release / "walker"),
            "fault": fault,
            "fault_error": FaultError("a fault", fault),
            "assembly": load(find("round_peg")[0]),
        }


def resolve(name: str, objects: Mapping[str, object]) -> object:
    """What a dotted name stands for. It begins with a package, or with one of `objects`."""
    first, *rest = name.split(".")
    if first in objects:
        return reduce(getattr, rest, objects[first])
    return pkgutil.resolve_name(name)


def in_documents(checkout: Path) -> set[str]:
    """What the docs, the examples and the extension's template import or call by its full name."""
    patterns = ["README.md", "docs/**/*.md", "examples/*.py", "source/**/*.in"]
    found = set()
    for pattern in patterns:
        for path in checkout.glob(pattern):
            text = path.read_text(encoding="utf-8")
            found.update(_DOTTED.findall(text))
            for module, imported in _IMPORT.findall(text):
                found.update(f"{module}.{name.strip()}" for name in imported.split(","))
    return found.difference(_NOT_PYTHON)


def in_reference(checkout: Path) -> tuple[set[str], dict[str, list[str]]]:
    """What the generated reference shows: the dotted names, and the fields of each class."""
    package = griffe.load("tenonlab", search_paths=[checkout / "source"])
    found = set()
    fields = {}
    for page in sorted(checkout.glob("docs/reference/*.md")):
        for entry in reference.entries(package, page.read_text(encoding="utf-8")):
            found.add(entry.path)
            found.update(f"{entry.path}.{name}" for name in reference.methods_shown(entry))
            if shown := reference.fields_shown(entry):
                fields[entry.path] = sorted(shown)
    return found, fields


def in_configs(checkout: Path) -> set[str]:
    found = set()
    for path in checkout.glob("config/**/*.yaml"):
        found.update(re.findall(r"\bfunc: (tenonlab[\w.]+)", path.read_text(encoding="utf-8")))
    return found


def listed(objects: Mapping[str, object]) -> set[str]:
    """The names in public_names.txt."""
    found = set()
    for line in Path(__file__).with_name("public_names.txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        owner, patterns = line.split(": ")
        holder = resolve(owner, objects)
        members = getattr(holder, "__all__", None) or dir(holder)
        public = [member for member in members if not member.startswith("_")]
        for pattern in patterns.split():
            # A pattern that matches nothing stays as it is, and then fails to resolve.
            matches = fnmatch.filter(public, pattern) or [pattern]
            found.update(f"{owner}.{match}" for match in matches)
    return found


def describe(name: str, value: object) -> dict[str, object]:
    """What a user of `value` may rely on, as plain data."""
    if isinstance(value, torch.Tensor):
        return {"tensor": [str(value.dtype), *value.shape]}
    if inspect.isclass(value) and issubclass(value, Exception):
        return {"caught_by": [base.__name__ for base in value.__mro__[1:-3]]}
    if name.endswith(_BUILT_FOR_THE_USER):
        return {}
    description = {}
    if inspect.isclass(value) or inspect.isroutine(value):
        description["parameters"] = parameters(value)
    if inspect.isabstract(value):
        description["abstract"] = sorted(value.__abstractmethods__)
    return description


def parameters(function: object) -> list[list[object]]:
    """`[name, kind]` of each parameter, followed by its default if it has one."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        entry = [parameter.name, parameter.kind.name.lower()]
        if parameter.default is not parameter.empty:
            entry.append(_plain(parameter.default))
        found.append(entry)
    return found


def _plain(default: object) -> object:
    try:
        return json.loads(json.dumps(default, allow_nan=False))
    except (TypeError, ValueError):
        return "..."  # There is a default, and JSON cannot hold it.
