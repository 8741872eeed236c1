"""A launcher that hands the jobs to one of Hydra's: basic, joblib, submitit or any other plugin.

The jobs come with their configs, so Hydra sweeps over nothing but their indices.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import how_to_add
from tenonlab.base.outputs import holds, refuse_foreign
from tenonlab.config.references import literal
from tenonlab_cli._notices import notices
from tenonlab_cli._sweep.engine import Job, Result, run_job

# A run has its own folder and its own log, so Hydra is to make neither.
_QUIET = (
    "hydra.output_subdir=null",
    "hydra.sweep.subdir=.",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
)


def is_hydra_setting(argument: str) -> bool:
    """Whether the argument is Hydra's own, as `hydra/launcher=joblib` is, and not a run's."""
    return re.match(r"[+~]*hydra[./]", argument) is not None


def check_hydra_settings(settings: list[str]) -> None:
    """Refuse a launcher or a key that Hydra does not know. Nothing is written."""
    if settings:
        with _hydra_session():
            hydra.compose(overrides=settings, return_hydra_config=True)


class HydraLauncher:
    """Runs the jobs through Hydra, and reports their results when all have ended.

    Args:
        settings: The user's overrides of Hydra's config. With none, the jobs run one after
            another in this process.
        folder: Where Hydra keeps its own files, such as the logs of Slurm jobs.
    """

    def __init__(self, settings: Sequence[str], folder: Path) -> None:
        refuse_foreign(folder / "multirun.yaml", holds(rb"- \+job=range\("), "run_dir")
        quoted = QuotedString(literal(str(folder)), Quote.single).with_quotes()
        self._settings = [f"hydra.sweep.dir={quoted}", *_QUIET, *settings]

    def launch(self, jobs: Sequence[Job], report: Callable[[Result], None]) -> None:
        overrides = [*self._settings, f"+job=range({len(jobs)})"]
        with _hydra_session():
            session = GlobalHydra.instance().hydra
            assert session is not None
            batches = session.multirun(None, partial(_run_chosen_job, jobs), overrides)
        for batch in batches:
            for hydra_job in batch:
                report(hydra_job.return_value)


@contextmanager
def _hydra_session() -> Iterator[None]:
    try:
        with hydra.initialize(config_path=None, job_name="train", version_base="1.3"):
            yield
    except HydraException as error:
        message = str(error).partition("Config search path")[0]
        one_line = " ".join(message.split())
        if "Could not find 'hydra/launcher" in one_line:
            one_line += ". The joblib and submitit launchers come with the 'sweep' extra. "
            one_line += how_to_add("sweep")
        raise ConfigError(one_line) from None


def _run_chosen_job(jobs: Sequence[Job], choice: DictConfig) -> Result:
    """Hydra's task function, which may be called in another process or on another machine."""
    at_once = min(len(jobs), _processes_on_this_machine())
    if at_once > 1:
        os.environ["TTY_COMPATIBLE"] = "0"  # Plain lines: several bars cannot share a terminal.
    with notices():
        return run_job(jobs[choice.job], at_once)


def _processes_on_this_machine() -> int:
    """Joblib's `n_jobs`, in which -1 is every core and -2 all but one. Other launchers have 1."""
    from tenonlab.base.kernels import cpu_count

    n_jobs = HydraConfig.get().launcher.get("n_jobs", 1)
    return n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)
