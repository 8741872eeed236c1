"""What the training commands share in reading `key=value` arguments. Nothing here imports torch."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab.config.tree import Config
from tenonlab_rl import run_folder
from tenonlab_rl.checkpoint import Checkpoint

_PATH_KEYS = ("run_dir", "resume", "checkpoint", "video", "task.assets_dir")
_PART_KEY = "task.assembly_id"
_INTERPOLATION = re.compile(r"\$\{[a-z][^{}]*\}")


def guarded(arguments: Sequence[str]) -> list[str]:
    """The arguments with their paths in quotes, so that any name is read as it is. Placeholders are refused.

    They are looked for in the text as typed, because most would otherwise end as an error of Hydra's grammar.
    """
    result = []
    for argument in arguments:
        key, value = split(argument)
        if argument.startswith("-"):
            name = key.lstrip("-") or "key"
            raise ConfigError(
                f"Cannot read '{argument}'. Write {name}={value or 'VALUE'}, without dashes, or see --help."
            )
        is_structure = key == _PART_KEY and re.fullmatch(r"\{.*:.*\}|\[.*\]", value)
        if (
            key in (*_PATH_KEYS, _PART_KEY)
            and "=" in argument
            and value != "null"
            and not is_structure
        ):
            refuse_placeholder(_INTERPOLATION.sub("0", value), key, example(key))
            if key in _PATH_KEYS and not re.fullmatch(r"'.*'|\".*\"", value):
                argument = f"{key}={quoted(value)}"
        result.append(argument)
    return result


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def split(argument: str) -> tuple[str, str]:
    key, _, value = argument.partition("=")
    return key.lstrip("+"), value


def example(key: str) -> str:
    """A real value for a guarded key or flag."""
    name = re.split(r"[.-]", key)[-1]
    if name in ("resume", "checkpoint"):
        return run_folder.example_run()
    folders = {
        "assets_dir": "~/datasets/automate",
        "cfg_path": "overrides.yaml",
        "disassembly_dir": "demonstrations",
    }
    return (
        folders | {"run_dir": "runs/first", "video": "out.mp4", "assembly_id": "round_peg or 00015"}
    )[name]


def path_in(config: Config, key: str) -> str | None:
    """A path that the config holds, however it got there."""
    if (value := config.resolved.get(key)) is None:
        return None
    if not isinstance(value, str):
        raise BadKeyError(key, f"expected a path, got {value!r}. Put it in quotes.")
    refuse_placeholder(value, key, example(key))
    return value


def stored_config(checkpoint: Checkpoint) -> Config:
    """A run's config. If it comes from a machine that kept its assemblies elsewhere, this machine's are used."""
    config = checkpoint.config
    assets_dir = config.resolved["task"].get("assets_dir")
    if isinstance(assets_dir, str) and not run_folder.absolute(assets_dir).is_dir():
        return config.merge({"task.assets_dir": None})
    return config


def with_known_parts(config: Config, key: str = _PART_KEY) -> Config:
    """Refuse an assembly that does not exist, and name one that does so that it is found again from anywhere."""
    task = config.resolved["task"]
    if "assembly_id" not in task:
        return config
    from tenonlab_tasks.assembly.parts import catalogue

    assets_dir = task.get("assets_dir")
    sources = catalogue.find(task["assembly_id"], assets_dir, key)
    assets = catalogue.assets_folder(assets_dir)

    def lasting(part: Any) -> Any:
        if isinstance(part, list):
            return [lasting(item) for item in part]
        first, *others = catalogue.find(part, assets_dir, key)
        if isinstance(part, Mapping):
            return {"plug": str(first.plug), "socket": str(first.socket)}
        if others or part.strip().lower() == "all":
            return part
        if first.folder is None or (
            first.folder.parent == assets and first.folder.name == first.name
        ):
            return first.name
        return part if first.folder.parent == assets else str(first.folder)

    config = config.merge({_PART_KEY: lasting(task["assembly_id"])})
    from_assets = any(source.folder and source.folder.is_relative_to(assets) for source in sources)
    if from_assets and (assets_dir is not None or os.environ.get("TENONLAB_ASSETS")):
        config = config.merge({"task.assets_dir": str(assets)})
    return config


def print_summary(summary: Mapping[str, Any]) -> None:
    shown = {key: value for key, value in summary.items() if key != "format_version"}
    for key, value in shown.items():
        text = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else value
        print(f"{key:<{max(map(len, shown)) + 2}}{text}", flush=True)
