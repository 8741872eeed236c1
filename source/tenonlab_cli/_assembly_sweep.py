"""The sweep of `benchmark-assemblies`: a job for each assembly, and a table of their results."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tenonlab.base.errors import BadKeyError, ConfigError, FileError
from tenonlab.base.schema import ConfigData, parse
from tenonlab.config.compose import compose
from tenonlab.config.references import literal
from tenonlab.config.tree import Config
from tenonlab_cli._arguments import read_overrides, split_argument
from tenonlab_cli._assembly_folder import SweepFolder, held
from tenonlab_cli._assembly_inputs import RunInputs, Settings
from tenonlab_cli._assembly_table import CHART, TABLE, refuse_foreign_results, write_csv
from tenonlab_cli._notices import log
from tenonlab_cli._run_config import stored_config
from tenonlab_cli._sweep.engine import Job, Result, run_jobs
from tenonlab_cli._sweep.local_workers import LocalWorkers
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_tasks.assembly.parts import catalogue

# The keys that the sweep sets, and what to do instead of overriding each.
_SET_BY_THE_SWEEP = {
    "task.assembly_id": "Give the ids alone, as in: benchmark-assemblies round_peg d_shaft",
    "run_dir": "Use --out.",
    "resume": "Leave it out: the same command again continues the sweep.",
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
        ids: Built-in names, ids, folders, assembly files as `FILE:PLUG`, or `all`.
        out: The sweep's folder. A run in it of the same files and settings is resumed, or reused
            if it has finished.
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
    stored = None if checkpoint is None else Checkpoint(checkpoint, "--checkpoint")
    config = _compose(stored, overrides)
    _check_config(config)

    if assets_dir is None:
        assets_dir = config.resolved["task"]["assets_dir"]
    sources = catalogue.find(list(ids), assets_dir, "ID")
    settings = Settings(config, stored.path if stored else None)
    parts = {source: settings.inputs(source) for source in sources}

    refuse_foreign_results(out)
    with held(out):
        folders = SweepFolder(out, overrides, settings, partial(_compose, stored)).place(parts)
        job_list = [
            _job(source, config, folders[source], settings, parts[source]) for source in sources
        ]
        table = _Table({source.name: folders[source].name for source in sources}, out)
        run_jobs(job_list, LocalWorkers(jobs), table.add)
    return table.rows


def _compose(stored: Checkpoint | None, overrides: Sequence[str]) -> Config:
    if stored is None:
        return compose(["task=assembly", *overrides])
    return compose(overrides, stored=stored_config(stored, overrides))


def _check_config(config: Config) -> None:
    from tenonlab_rl.cfg import check_run

    _, task = check_run(config)
    if "seated" not in task.metrics:
        raise ConfigError(
            "The sweep reports the metric `seated`, which this task lacks. Leave out task= and "
            "task.metrics.seated=, and give --checkpoint only a run of task=assembly."
        )


def _job(
    source: catalogue.Source, config: Config, folder: Path, settings: Settings, inputs: RunInputs
) -> Job:
    part = {"task.assembly_id": literal(source.id), "task.assets_dir": None}
    task = config.resolved["task"]
    return Job(
        name=source.name,
        config=config.merge(part),
        folder=folder,
        evaluate=settings.policy,
        continues=True,
        extra_results=partial(_check_part, source, task, settings, inputs),
    )


def _check_part(
    source: catalogue.Source, task: ConfigData, settings: Settings, inputs: RunInputs
) -> ConfigData:
    """Whether the meshes obstruct each other on the way in. The run reuses what is loaded here."""
    from tenonlab_tasks.assembly.cell.assembly import load_once
    from tenonlab_tasks.assembly.cell.staging import stage
    from tenonlab_tasks.assembly.cell.turning_mates import mate_of
    from tenonlab_tasks.assembly.parts.settings import MateSettings

    # A job may start hours after its folder was chosen.
    if settings.inputs(source) != inputs:
        raise FileError("A file of this run has changed since the sweep began. Run it again.")
    mate = mate_of(source, task["axis"], parse(MateSettings, task.get("mate") or {}, "task.mate"))
    assembly = load_once(source, task["units"], mate, stage(task).gripper)
    return {"jammed": assembly.obstruction > 0}


class _Table:
    """Keeps `results.csv` up to date, in the order of the ids, and tells the progress.

    Args:
        folders: The name of each run's folder, by its id.
        out: The sweep's folder.
    """

    def __init__(self, folders: dict[str, str], out: Path) -> None:
        self._folders = folders
        self._path = out / TABLE
        self._rows: dict[str, ConfigData] = {}
        # They may show other parts under the same ids.
        (out / CHART).unlink(missing_ok=True)
        write_csv([], self._path)

    @property
    def rows(self) -> list[ConfigData]:
        return [self._rows[name] for name in self._folders if name in self._rows]

    def add(self, result: Result) -> None:
        error = result.error
        if error is None and result.summary.get("seated") is None:
            error = "The evaluation gave no `seated`. See the run's summary.json and its faults."
        found = result.summary if error is None else {"error": error}
        self._rows[result.name] = {**found, "id": result.name, "folder": self._folders[result.name]}
        write_csv(self.rows, self._path)
        outcome = error or f"seated {result.summary['seated']:.3f}"
        log.info("%d of %d, %s: %s", len(self._rows), len(self._folders), result.name, outcome)
