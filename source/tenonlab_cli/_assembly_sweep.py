"""The sweep of `benchmark-assemblies`: a job for each assembly, and a table of their results."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.files import check_version, write_text
from tenonlab.base.schema import ConfigData
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab_cli._arguments import read_overrides, split_argument
from tenonlab_cli._assembly_table import write_csv
from tenonlab_cli._notices import log
from tenonlab_cli._run_config import stored_config
from tenonlab_cli._sweep.engine import Job, Result, read_json, run_jobs
from tenonlab_cli._sweep.local_workers import LocalWorkers
from tenonlab_rl import run_folder
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_tasks.assembly.parts import catalogue

FORMAT_VERSION = 1
# The keys that the sweep sets, and what to do instead of overriding each.
_SET_BY_THE_SWEEP = {
    "task.assembly_id": "List the ids as arguments.",
    "run_dir": "Use --out.",
    "resume": "Run the same command again to continue.",
}


def sweep(
    ids: Sequence[str],
    out: Path,
    overrides: Sequence[str] = (),
    *,
    assets_dir: str | None = None,
    checkpoint: str | None = None,
    jobs: int = 1,
) -> list[ConfigData]:
    """Train a policy for each assembly, or evaluate one policy on each.

    Args:
        ids: Built-in names, ids, folders, or `all`.
        out: The sweep's folder. Runs in it are resumed, or reused if they have finished.
        overrides: `key=value` for every run.
        assets_dir: Where ids are looked up. By default, the config's `task.assets_dir`.
        checkpoint: The policy to evaluate. Without one, each assembly trains its own.
        jobs: How many assemblies run at a time.

    Returns:
        A row for each assembly. They are also written to `results.csv`, each as it comes.
    """
    for key, _ in map(split_argument, overrides):
        if key in _SET_BY_THE_SWEEP:
            raise BadKeyError(key, f"the sweep sets this itself. {_SET_BY_THE_SWEEP[key]}")
    overrides = read_overrides(overrides)
    if checkpoint is None:
        policy = None
        config = compose(["task=assembly", *overrides])
    else:
        stored = Checkpoint(checkpoint, "--checkpoint")
        policy = stored.path
        config = compose(overrides, stored=stored_config(stored, overrides))
    _check_config(config)

    if assets_dir is None:
        assets_dir = config.resolved["task"]["assets_dir"]
    sources = catalogue.find(list(ids), assets_dir, "ID")
    _claim_folder(out, overrides, policy)

    table = _Table([source.name for source in sources], out / "results.csv")
    job_list = [_job(source, config, out, policy) for source in sources]
    results = run_jobs(job_list, LocalWorkers(jobs), table.add)
    return [_row(result) for result in results]


def _check_config(config: Config) -> None:
    from tenonlab_rl.cfg import check_run

    _, task = check_run(config)
    if "seated" not in task.metrics:
        raise ConfigError(
            "The sweep reports the metric `seated`. Keep it, and use a checkpoint of task=assembly."
        )


def _claim_folder(out: Path, overrides: list[str], policy: Path | None) -> None:
    """Record the settings in `sweep.json`: results of other settings must never join the table."""
    settings = {"overrides": sorted(overrides), "checkpoint": str(policy) if policy else None}
    run_folder.make_folder(out, "--out")
    path = out / "sweep.json"
    if not path.exists():
        write_text(path, json.dumps({"format_version": FORMAT_VERSION, **settings}, indent=2))

    recorded = read_json(path)
    check_version(path, recorded.pop("format_version", None), FORMAT_VERSION)
    if recorded != settings:
        words = list(recorded.get("overrides", []))
        if recorded.get("checkpoint"):
            words += ["--checkpoint", recorded["checkpoint"]]
        shown = " ".join(words) or "the defaults"
        raise BadKeyError(
            "--out",
            f"{out} holds a sweep with other settings: {shown}. Repeat them, or name another.",
        )


def _job(source: catalogue.Source, config: Config, out: Path, policy: Path | None) -> Job:
    part = {"task.assembly_id": str(source.folder or source.name), "task.assets_dir": None}
    task = config.resolved["task"]
    return Job(
        name=source.name,
        config=config.merge(part),
        folder=out / source.name,
        evaluate=policy,
        continues=True,
        extra_results=partial(_check_for_jam, source, task["units"], task["axis"]),
    )


def _check_for_jam(source: catalogue.Source, units: str, axis: str) -> ConfigData:
    """Whether the meshes obstruct each other on the way in. The run reuses what is loaded here."""
    from tenonlab_tasks.assembly.cell.assembly import load_once
    from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND
    from tenonlab_tasks.assembly.cell.mate import StraightMate

    assembly = load_once(source, units, StraightMate(axis), FRANKA_HAND)
    return {"jammed": assembly.obstruction > 0}


def _row(result: Result) -> ConfigData:
    if result.error is not None:
        return {"id": result.name, "error": result.error}
    return {"id": result.name, **result.summary}


class _Table:
    """Keeps `results.csv` up to date, in the order of the ids, and tells the progress."""

    def __init__(self, ids: list[str], path: Path) -> None:
        self._ids = ids
        self._path = path
        self._rows: dict[str, ConfigData] = {}

    def add(self, result: Result) -> None:
        self._rows[result.name] = _row(result)
        write_csv([self._rows[name] for name in self._ids if name in self._rows], self._path)
        outcome = result.error or f"seated {result.summary['seated']:.3f}"
        log.info("%d of %d, %s: %s", len(self._rows), len(self._ids), result.name, outcome)
