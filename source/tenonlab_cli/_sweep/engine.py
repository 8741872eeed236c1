"""A sweep's jobs, and running them.

Torch is imported only once a job runs, so that a worker process can first set its thread count.
"""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tenonlab.base.errors import FileError, TenonError
from tenonlab.base.files import read_text
from tenonlab.base.outputs import holds, is_foreign
from tenonlab.base.schema import ConfigData
from tenonlab.config.references import literal
from tenonlab.config.tree import Config
from tenonlab_cli._notices import log
from tenonlab_cli._process import prepare_process
from tenonlab_rl import run_folder
from tenonlab_rl.checkpoint import Checkpoint


@dataclass(frozen=True)
class Job:
    """One run of a sweep. It is pickled, since it may run in another process or on another machine.

    Attributes:
        name: Unique in its sweep.
        config: The run's config.
        folder: The run folder. None leaves it to the config's `resume`.
        evaluate: A checkpoint to evaluate. Without one, the job trains.
        continues: Whether a run that is found in the folder is this job's own, to be resumed or,
            if it has finished, reused. Otherwise the job fails there.
        extra_results: Gives more entries for the summary. It is called in the job's process, before
            the run, so its failure is this job's alone.
    """

    name: str
    config: Config
    folder: Path | None
    evaluate: Path | None = None
    continues: bool = False
    extra_results: Callable[[], ConfigData] | None = None


@dataclass(frozen=True)
class Result:
    """What the job of this name came to: the contents of its `summary.json`, or an error."""

    name: str
    summary: ConfigData = field(default_factory=dict)
    error: str | None = None

    @classmethod
    def failure(cls, job: Job, error: BaseException) -> "Result":
        # Our own errors read as sentences. Any other needs the name of its class.
        return cls(job.name, error=str(error) if isinstance(error, TenonError) else repr(error))


class Launcher(Protocol):
    """Decides in which processes the jobs run, and how many at a time."""

    def launch(self, jobs: Sequence[Job], report: Callable[[Result], None]) -> None:
        """Have `run_job` called for each job, and `report` each result in this process."""


def run_jobs(
    jobs: Sequence[Job],
    launcher: Launcher,
    on_result: Callable[[Result], None] | None = None,
) -> list[Result]:
    """Run all jobs. One that fails stops no other.

    Args:
        jobs: What to run.
        launcher: Where to run it.
        on_result: Called with each result as soon as the launcher has it.

    Returns:
        A result for each job, in the order of `jobs`.
    """
    results: dict[str, Result] = {}

    def report(result: Result) -> None:
        results[result.name] = result
        if on_result is not None:
            on_result(result)

    launcher.launch(jobs, report)
    return [results[job.name] for job in jobs]


def run_job(job: Job, at_once: int) -> Result:
    """Run one job in this process. An error becomes its result, and an interrupt is passed on.

    Args:
        job: What to run.
        at_once: How many jobs share this machine's cores, this one included.
    """
    prepare_process()  # It may be a worker's, which has run no command.
    try:
        config = job.config
        if at_once > 1:
            config = config.merge({"sim.threads": thread_share(job, at_once)})
        extra_results = job.extra_results() if job.extra_results else {}
        return Result(job.name, extra_results | _finish_run(job, config))
    except TenonError as error:
        return Result.failure(job, error)
    except Exception as error:  # A bug, perhaps in the user's own term, so show where.
        log.exception("The run %s failed.", job.name)
        return Result.failure(job, error)


def thread_share(job: Job, at_once: int) -> int:
    """The job's own `sim.threads`, or else its share of the cores among `at_once` jobs."""
    from tenonlab.base.kernels import cpu_count

    return job.config.resolved["sim"].get("threads") or max(1, cpu_count() // at_once)


def read_json(path: Path) -> ConfigData:
    """Read a file that an earlier start of the sweep wrote."""
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise FileError(f"{path} is damaged: {error}. Delete it, and run this again.") from None


def _finish_run(job: Job, config: Config) -> ConfigData:
    """Do whatever is left of the job's run, and return its summary."""
    from tenonlab_rl.play import play
    from tenonlab_rl.train import train

    if job.folder is None:
        return train(config)

    folder = run_folder.absolute(job.folder)
    is_requeued = os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
    continues = job.continues or is_requeued
    if continues and _has_finished(folder, job):
        return read_json(folder / "summary.json")
    if job.evaluate is not None:
        return play(Checkpoint(job.evaluate), run_dir=str(folder), config=config)

    location = {"run_dir": str(folder)}
    if continues:
        if run_folder.checkpoints_in(folder / run_folder.CHECKPOINTS):
            location["resume"] = str(folder)
        else:
            _release_folder(folder)
    return train(config.merge(literal(location)))


def _has_finished(folder: Path, job: Job) -> bool:
    """A summary may be of an earlier end, from which the run was resumed to train for longer."""
    if not (folder / "summary.json").is_file() or job.config.resolved["resume"] is not None:
        return False
    if job.evaluate is not None:
        return True
    summary = read_json(folder / "summary.json")
    iterations = summary.get("iterations", 0)
    checkpoints = run_folder.checkpoints_in(folder / run_folder.CHECKPOINTS)
    if checkpoints and checkpoints[-1] != run_folder.checkpoint_path(folder, iterations):
        return False
    wanted = job.config.resolved["max_iterations"]  # None: as many as mastery takes.
    return bool(summary.get("stop_at_reached")) or wanted is None or iterations >= wanted


def _release_folder(folder: Path) -> None:
    """Remove the claim of a run that was stopped before its first checkpoint, and nothing else."""
    checkpoints = folder / run_folder.CHECKPOINTS
    for unfinished in checkpoints.glob(".partial-*-model_*.pt"):
        unfinished.unlink()
    run_folder.remove_if_empty(checkpoints)
    if not is_foreign(folder / "config.yaml", holds(rb"\Aformat_version: ")):
        (folder / "config.yaml").unlink(missing_ok=True)
