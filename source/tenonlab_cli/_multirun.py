"""`train --multirun`: a job for each combination of values, all checked before the first starts."""

import itertools
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from tenonlab.base.errors import BadKeyError, ConfigError, RunError
from tenonlab.base.placeholders import start_on_disk
from tenonlab.config.limits import require_readable
from tenonlab.config.overrides import is_awkward_path, split_values
from tenonlab.config.tree import Config
from tenonlab_cli._arguments import read_overrides, split_argument
from tenonlab_cli._notices import log
from tenonlab_cli._run_config import has_several_ranks, training_config
from tenonlab_cli._summary import print_summary
from tenonlab_cli._sweep.engine import Job, Result, run_jobs
from tenonlab_cli._sweep.hydra_launcher import HydraLauncher, check_hydra_settings, is_hydra_setting
from tenonlab_rl import run_folder

_SWEEPS_FOLDER = run_folder.RUNS / "sweeps"
_MAX_NAME_LENGTH = 100  # characters


@dataclass(frozen=True)
class _Combination:
    name: str
    swept_arguments: list[str]
    config: Config


def multirun(arguments: Sequence[str]) -> None:
    """Train every combination, and print the summaries. Raises `RunError` if any run failed."""
    if has_several_ranks():
        raise ConfigError("--multirun cannot be started by torchrun. Use one or the other.")
    hydra_settings = [argument for argument in arguments if is_hydra_setting(argument)]
    run_arguments = [argument for argument in arguments if not is_hydra_setting(argument)]
    combinations = _combinations(run_arguments)
    check_hydra_settings(hydra_settings)

    from tenonlab_rl.cfg import check_run

    for combination in combinations:
        check_run(combination.config)

    folder, jobs = _plan_jobs(combinations)
    launcher = HydraLauncher(hydra_settings, folder)
    log.info("Sweeping %d runs in %s", len(jobs), folder)
    results = run_jobs(jobs, launcher)
    _report(combinations, results)


def _combinations(arguments: Sequence[str]) -> list[_Combination]:
    axes = [_expand(argument) for argument in arguments]
    combinations = []
    for index, chosen in enumerate(itertools.product(*axes)):
        swept = [argument for argument, axis in zip(chosen, axes, strict=True) if len(axis) > 1]
        config = training_config(read_overrides(chosen))
        combinations.append(_Combination(_name(index, swept), swept, config))
    return combinations


def _expand(argument: str) -> list[str]:
    """One argument for each value that this one lists. An id such as 00015 stays as typed."""
    key, _, value = argument.partition("=")
    paths = split_values(value)
    if any(is_awkward_path(path) for path in paths) and not _is_bracketed(value):
        return [f"{key}={path}" for path in paths]
    require_readable(argument)
    try:
        override = OverridesParser.create().parse_override(argument)
    except HydraException:
        # The name of a new folder may hold a comma, and nothing on disk can tell.
        if key.lstrip("+") == "run_dir" or _is_bracketed(value) or not value:
            return [argument]
        return [f"{key}={path}" for path in paths]
    if not override.is_sweep_override():
        return [argument]

    try:
        values = list(override.sweep_string_iterator())
    except HydraException:
        raise BadKeyError(key, "list the values to sweep, as in 1,2,3 or range(1,4).") from None
    return [f"{override.get_key_element()}={value}" for value in values]


def _is_bracketed(value: str) -> bool:
    """Whether it opens a list, a mapping or a quotation, and not the name of a file."""
    return value.startswith(("[", "{", "'", '"')) and not start_on_disk(split_values(value)[0])


def _name(index: int, swept_arguments: Sequence[str]) -> str:
    """A name that serves for a folder, such as `1_assembly_id-00015_seed-2`."""
    words = [str(index)]
    for key, value in map(split_argument, swept_arguments):
        last_of_key = key.rpartition(".")[2]
        words.append(f"{last_of_key}-{Path(value).name}")
    name = re.sub(r"[^\w.-]+", "", "_".join(words))
    return name[:_MAX_NAME_LENGTH].rstrip(".")


def _plan_jobs(combinations: Sequence[_Combination]) -> tuple[Path, list[Job]]:
    """The sweep's folder, and the jobs. Their folders lie in it, unless each names its own."""
    if _each_names_its_folder(combinations):
        jobs = []
        for combination in combinations:
            run_dir = combination.config.resolved["run_dir"]
            own_folder = Path(run_dir) if run_dir else None
            jobs.append(Job(combination.name, combination.config, own_folder))
        return run_folder.new_folder(_SWEEPS_FOLDER), jobs

    root = _common_folder(combinations)
    jobs = []
    for combination in combinations:
        folder = root / combination.name
        run_folder.require_unused(folder)
        jobs.append(Job(combination.name, combination.config, folder))
    run_folder.make_folder(root)
    return root, jobs


def _each_names_its_folder(combinations: Sequence[_Combination]) -> bool:
    configs = [combination.config.resolved for combination in combinations]
    names = [config["run_dir"] or config["resume"] for config in configs]
    folders = {run_folder.absolute(name) for name in names if name}
    return len(configs) > 1 and len(folders) == len(configs)


def _common_folder(combinations: Sequence[_Combination]) -> Path:
    names = [combination.config.resolved["run_dir"] for combination in combinations]
    run_dirs = {run_folder.absolute(name) if name else None for name in names}
    if len(run_dirs) > 1:
        raise BadKeyError(
            "run_dir",
            "is the same for only some of the runs. Give one for the sweep, or one for each.",
        )
    return run_dirs.pop() or run_folder.new_folder(_SWEEPS_FOLDER)


def _report(combinations: Sequence[_Combination], results: Sequence[Result]) -> None:
    for combination, result in zip(combinations, results, strict=True):
        print("\n" + shlex.join(combination.swept_arguments))
        print_summary(result.summary if result.error is None else {"error": result.error})

    errors = [result.error for result in results if result.error is not None]
    if errors:
        raise RunError(f"{len(errors)} of {len(results)} runs failed. The first: {errors[0]}")
