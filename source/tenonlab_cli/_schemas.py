"""The JSON Schemas of a task file and of a robot file."""

import json
from collections.abc import Callable
from pathlib import Path

import tenonlab
from tenonlab import mdp
from tenonlab.base.files import write_text
from tenonlab.base.json_schema import DRAFT, Schema, SchemaWriter
from tenonlab.base.outputs import holds, refuse_foreign
from tenonlab.env_cfg import EnvCfg
from tenonlab.sim import sensors
from tenonlab.sim.cfg import EntityCfg
from tenonlab_rl.cfg import RunCfg
from tenonlab_rl.run_folder import make_folder

_SIGNATURE = "Written by tenonlab schema"
_DEFAULTS = {"type": "array", "description": "The files that this one builds on, for Hydra."}


def write_schemas(folder: Path) -> list[Path]:
    schemas = {folder / "task.json": task_schema(), folder / "robot.json": robot_schema()}
    for path in schemas:
        refuse_foreign(path, holds(_SIGNATURE.encode()), "folder")
    make_folder(folder, "folder")
    for path, schema in schemas.items():
        write_text(path, json.dumps(schema) + "\n")
    return list(schemas)


def task_schema() -> Schema:
    writer = SchemaWriter(_stock())
    keys = {"robot": writer.of(EntityCfg)}
    for section in (RunCfg, EnvCfg):
        keys |= writer.of_dataclass(section)["properties"]
    writer.definitions["TaskCfg"]["additionalProperties"] = True  # Settings of the task's own.
    return _document("A task of Tenon Lab", keys, writer)


def robot_schema() -> Schema:
    writer = SchemaWriter({})
    return _document("A robot of Tenon Lab", writer.of_dataclass(EntityCfg)["properties"], writer)


def _document(title: str, keys: dict[str, Schema], writer: SchemaWriter) -> Schema:
    return {
        "$schema": DRAFT,
        "$comment": f"{_SIGNATURE}, version {tenonlab.__version__}.",
        "title": title,
        "type": "object",
        "properties": {"defaults": _DEFAULTS, **keys},
        "additionalProperties": False,
        "definitions": writer.definitions,
    }


def _stock() -> dict[str, Callable[..., object]]:
    """The terms and the sensors. A sensor also goes by the name of its own module."""
    found = {f"{mdp.__name__}.{name}": getattr(mdp, name) for name in mdp.__all__}
    for name in sensors.__all__:
        sensor = getattr(sensors, name)
        if sensor not in (sensors.Sensor, sensors.SampledSensor):
            found[f"{sensors.__name__}.{name}"] = sensor
            found[f"{sensor.__module__}.{name}"] = sensor
    return found
