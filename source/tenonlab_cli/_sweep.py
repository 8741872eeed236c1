"""`--multirun`: one run for each combination of values, started by any of Hydra's launchers.

Every config is composed and checked here before the first run starts. Hydra sweeps over their numbers alone.
"""

import itertools
import logging
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from tenonlab.base.errors import BadKeyError, ConfigError, RunError, TenonError
from tenonlab.base.names import how_to_add
from tenonlab.config.tree import Config
from tenonlab_cli._arguments import guarded, print_summary, quoted, split
from tenonlab_cli._run_config import run_config
from tenonlab_cli.main import notices
from tenonlab_rl import run_folder

_QUIET = (
    "hydra.output_subdir=null",
    "hydra.sweep.subdir=.",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
)


def sweep(arguments: Sequence[str]) -> None:
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise ConfigError("--multirun cannot be started by torchrun. Use one or the other.")
    launcher = [argument for argument in arguments if re.match(r"[+~]*hydra[./]", argument)]
    choices = [_choices(argument) for argument in arguments if argument not in launcher]
    combinations = list(itertools.product(*choices))
    configs = [run_config(combination) for combination in combinations]
    swept = [
        [a for a, options in zip(each, choices, strict=True) if len(options) > 1]
        for each in combinations
    ]
    if launcher:
        _hydra(launcher, None)
    _check(configs)

    root, configs = _with_folders(configs, swept)
    logging.getLogger("tenonlab").info("Sweeping %d runs in %s", len(configs), root)
    settings = [
        f"hydra.sweep.dir={quoted(str(root))}",
        *_QUIET,
        *launcher,
        f"+job=range({len(configs)})",
    ]
    outcomes = [
        job.return_value for batch in _hydra(settings, partial(_run_job, configs)) for job in batch
    ]
    for values, outcome in zip(swept, outcomes, strict=True):
        print(f"\n{' '.join(values)}")
        print_summary(outcome)
    if failed := [outcome for outcome in outcomes if "error" in outcome]:
        raise RunError(
            f"{len(failed)} of {len(outcomes)} runs failed. The first: {failed[0]['error']}"
        )


def _choices(argument: str) -> list[str]:
    """One argument for each value that this one lists. An id such as 00015 stays as it was typed."""
    try:
        override = OverridesParser.create().parse_override(argument)
    except HydraException:
        return guarded([argument])
    if not override.is_sweep_override():
        return [argument]
    try:
        return [
            f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()
        ]
    except HydraException:
        raise BadKeyError(
            split(argument)[0], "list the values to sweep, as in 1,2,3 or range(1,4)."
        ) from None


def _check(configs: Sequence[Config]) -> None:
    from tenonlab_rl.cfg import check_run

    for config in configs:
        check_run(config)


def _with_folders(
    configs: Sequence[Config], swept: Sequence[Sequence[str]]
) -> tuple[Path, list[Config]]:
    """The sweep's folder, and the configs with a run folder each: inside it, unless each names its own."""
    named = [config.resolved["run_dir"] or config.resolved["resume"] for config in configs]
    if len(named) > 1 and None not in named and len(set(named)) == len(named):
        return run_folder.new_folder(Path("runs", "sweeps")), list(configs)
    if len(roots := {config.resolved["run_dir"] for config in configs}) > 1:
        raise BadKeyError(
            "run_dir",
            "is the same for only some of the runs. Give one for the sweep, or one for each.",
        )
    root = (
        run_folder.absolute(given)
        if (given := roots.pop())
        else run_folder.new_folder(Path("runs", "sweeps"))
    )
    folders = [root / _name(number, values) for number, values in enumerate(swept)]
    for folder in folders:
        run_folder.require_unused(folder)
    run_folder.make_folder(root)
    return root, [
        config.merge({"run_dir": str(folder)})
        for config, folder in zip(configs, folders, strict=True)
    ]


def _name(number: int, values: Sequence[str]) -> str:
    words = [f"{key.rpartition('.')[2]}-{Path(value).name}" for key, value in map(split, values)]
    return re.sub(r"[^\w.-]+", "", "_".join([str(number), *words]))[:100].rstrip(".")


def _hydra(settings: list[str], job: Any) -> Any:
    """Run `job` through the launcher that `settings` name. Without a job, they are only checked."""
    try:
        with hydra.initialize(config_path=None, job_name="train", version_base="1.3"):
            if job is None:
                return hydra.compose(overrides=settings, return_hydra_config=True)
            return GlobalHydra.instance().hydra.multirun(None, job, settings)  # type: ignore[union-attr]
    except HydraException as error:
        problem = " ".join(str(error).split("Config search path")[0].split())
        cure = (
            f"The joblib and submitit launchers come with the 'sweep' extra. {how_to_add('sweep')}"
        )
        raise ConfigError(f"{problem}. {cure}") from None


def _run_job(configs: Sequence[Config], job: Any) -> dict[str, Any]:
    """One run, perhaps in another process or on another machine. Its failure leaves the others running."""
    from tenonlab.base.kernels import cpu_count
    from tenonlab_rl.train import train

    config = configs[job.job]
    if (at_once := HydraConfig.get().launcher.get("n_jobs", 1)) != 1:
        at_once = min(len(configs), at_once if at_once > 0 else max(1, cpu_count() + 1 + at_once))
        threads = config.resolved["sim"].get("threads") or max(1, cpu_count() // at_once)
        config = config.merge({"sim.threads": threads})
        os.environ["TTY_COMPATIBLE"] = "0"  # Plain lines: several bars cannot share a terminal.
    if (folder := config.resolved["run_dir"]) and os.environ.get("SLURM_RESTART_COUNT", "0") != "0":
        requeued = run_folder.checkpoints_in(run_folder.absolute(folder) / run_folder.CHECKPOINTS)
        config = config.merge({"resume": folder}) if requeued else config
    try:
        with notices():
            return train(config)
    except TenonError as error:
        return {"error": str(error)}
