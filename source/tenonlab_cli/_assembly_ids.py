"""Pinning a config's assembly ids, so that a stored run finds its parts from any folder."""

import os
from collections.abc import Mapping
from pathlib import Path

from tenonlab.base.schema import ConfigValue
from tenonlab.config.references import literal
from tenonlab.config.tree import Config
from tenonlab_tasks.assembly.parts import catalogue


def pin_assemblies(config: Config, key: str = "task.assembly_id") -> Config:
    """Refuse an assembly that does not exist, and name the others in a way that lasts.

    Args:
        config: Of any task. One without assemblies is returned as it is.
        key: The setting or flag that a refusal names.
    """
    task = config.resolved["task"]
    if "assembly_id" not in task:
        return config

    assets_dir = task.get("assets_dir")
    sources = catalogue.find(task["assembly_id"], assets_dir, key)
    assets = catalogue.assets_folder(assets_dir)
    changes = {"task.assembly_id": _pinned(task["assembly_id"], assets_dir, assets, key)}

    # The cache's folder is found on any machine, so only one that the user chose is recorded.
    is_chosen = assets_dir is not None or os.environ.get("TENONLAB_ASSETS")
    is_used = any(source.folder and source.folder.is_relative_to(assets) for source in sources)
    if is_chosen and is_used:
        changes["task.assets_dir"] = str(assets)
    return config.merge(literal(changes))


def _pinned(given: ConfigValue, assets_dir: str | None, assets: Path, key: str) -> ConfigValue:
    """An id in its standard spelling, or a path in its absolute form."""
    if isinstance(given, list):
        return [_pinned(item, assets_dir, assets, key) for item in given]

    source, *others = catalogue.find(given, assets_dir, key)
    if isinstance(given, Mapping):
        return source.id
    if others or given.strip().lower() == "all":
        return given
    if source.folder is None:  # A built-in part, or one file.
        return source.id
    if source.folder.parent != assets:
        return str(source.folder)
    return source.name if source.folder.name == source.name else given
