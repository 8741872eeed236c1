"""A release's public surface, as plain data: names, commands, config keys and gym ids."""

import dataclasses
import pkgutil
import re
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import yaml

from tenonlab.config.compose import compose
from tenonlab_cli.main import main
from tenonlab_rl.cfg import check_run
from tools.release import names

FORMAT_VERSION = 1
_RECIPE_IS_FOR = {
    "generalist": "task=assembly",
    "lift_depth": "task=lift distillation.teacher=lift",
}


def snapshot(checkout: Path, stored: Path) -> dict[str, object]:
    """The surface of the code that is imported, whose docs and configs lie in `checkout`."""
    terms = names.in_configs(checkout)
    in_reference, fields = names.in_reference(checkout)
    with names.live_objects(stored) as objects:
        public = sorted(terms | in_reference | names.in_documents(checkout) | names.listed(objects))
        described = {name: names.describe(name, names.resolve(name, objects)) for name in public}
    tasks = sorted(path.stem for path in checkout.glob("config/task/*.yaml"))
    gym_ids = {task: compose([f"task={task}"]).resolved["task"]["gym_id"] for task in tasks}
    return {
        "format_version": FORMAT_VERSION,
        "names": described,
        "fields": fields,
        "terms": sorted(terms),
        "commands": {command: options(command) for command in options()},
        "scripts": sorted(path.stem for path in checkout.glob("scripts/*.py")),
        "gym_ids": gym_ids,
        "config_files": sorted(_config_files(checkout)),
        "config_keys": dict(_config_keys(checkout, tasks)),
        "play_keys": yaml.safe_load((checkout / "config" / "play.yaml").read_text()),
    }


def options(*command: str) -> list[str]:
    """What `--help` lists: a command's flags and keys, or without a command, the commands."""
    with redirect_stdout(StringIO()) as printed, suppress(SystemExit):
        main([*command, "--help"])
    listing = printed.getvalue().partition("\nexample")[0]
    if not command:
        return re.findall(r"(?m)^  ([\w-]+)", listing)
    entries = " ".join(re.findall(r"(?m)^  (\S+(?: \S+)*)", listing))
    return sorted(set(re.findall(r"(?<!\S)(--?[a-z][\w-]*|\w+=)", entries)) - {"key="})


def _config_files(checkout: Path) -> Iterator[str]:
    for path in checkout.glob("config/*/*.yaml"):
        yield f"{path.parent.name}/{path.stem}"


def _config_keys(checkout: Path, tasks: list[str]) -> Iterator[tuple[str, dict[str, object]]]:
    """For each choice of files, every key with its value. A `+` marks one that they leave out."""
    choices = [f"task={task}" for task in tasks]
    choices.append("task=ant sim=warp")
    choices.append("task=assembly task.protocol=realistic")
    for path in sorted(checkout.glob("config/recipe/*.yaml")):
        choices.append(f"{_RECIPE_IS_FOR[path.stem]} recipe={path.stem}")
    for choice in choices:
        config = compose(choice.split())
        keys = dict(_leaves(config.resolved))
        run, task = check_run(config)
        typed = dataclasses.asdict(run) | {"task": dataclasses.asdict(task)}
        funcs = [key for key, _ in _leaves(typed) if key.endswith(".func")]
        # The terms that a task's `variant` adds are set through its settings, and not by key.
        varied = tuple(key.removesuffix("func") for key in funcs if key not in keys)
        for key, value in [*_leaves(typed), *_term_defaults(keys)]:
            if _is_optional(key, keys) and not key.startswith(varied):
                keys[f"+{key}"] = value
        yield choice, keys


def _is_optional(key: str, given: dict[str, object]) -> bool:
    if key.startswith("warm_start."):
        return False  # An override cannot add a key there. The teacher's signature holds them.
    is_in_a_table = any(key.startswith(f"{other}.") for other, value in given.items() if value)
    is_given = any(f"{other}.".startswith(f"{key}.") for other in given)
    return not (is_in_a_table or is_given)


def _leaves(tree: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """A table of patterns, such as `{.*finger: 0.2}`, counts as one value."""
    for name, value in tree.items():
        if isinstance(value, dict) and value and all(key.isidentifier() for key in value):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _term_defaults(keys: dict[str, object]) -> Iterator[tuple[str, object]]:
    for key, value in keys.items():
        if key.endswith(".func"):
            for name, _, *default in names.parameters(pkgutil.resolve_name(value)):
                if default and default != ["..."]:
                    yield f"{key.removesuffix('.func')}.params.{name}", default[0]
