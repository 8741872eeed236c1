"""One run per assembly, in worker processes, so that nothing that befalls one id stops the others."""

import json
import logging
import multiprocessing
import os
import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from pathlib import Path
from typing import Any

from tenonlab.base.errors import BadKeyError, ConfigError, FileError, TenonError
from tenonlab.base.files import check_version, read_text, write_text
from tenonlab.config.compose import compose, compose_from
from tenonlab.config.tree import Config
from tenonlab_cli._arguments import guarded, split
from tenonlab_cli._assembly_table import Row, write_csv
from tenonlab_rl import run_folder
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_tasks.assembly.parts import catalogue

FORMAT_VERSION = 1
_SET_BY_THE_SWEEP = {
    "task.assembly_id": "List the ids as arguments.",
    "run_dir": "Use --out.",
    "resume": "Run the same command again to continue.",
}
_log = logging.getLogger("tenonlab")


def sweep(
    ids: Sequence[str],
    out: Path,
    overrides: Sequence[str] = (),
    *,
    assets_dir: str | None = None,
    checkpoint: str | None = None,
    jobs: int = 1,
) -> list[Row]:
    """A row for each assembly, also written to `results.csv` as it comes. Finished runs in `out` are not repeated."""
    from tenonlab.base.kernels import cpu_count
    from tenonlab_rl.cfg import check_run

    for key, _ in map(split, overrides):
        if key in _SET_BY_THE_SWEEP:
            raise BadKeyError(key, f"the sweep sets this itself. {_SET_BY_THE_SWEEP[key]}")
    overrides, saved = (
        guarded(overrides),
        None if checkpoint is None else Checkpoint(checkpoint, "--checkpoint"),
    )
    config = (
        compose(["task=assembly", *overrides])
        if saved is None
        else compose_from(saved.config, overrides)
    )
    if "seated" not in check_run(config)[1].metrics:
        raise ConfigError(
            "The sweep reports the metric `seated`. Keep it, and use a checkpoint of task=assembly."
        )
    assets_dir = config.resolved["task"]["assets_dir"] if assets_dir is None else assets_dir
    sources = catalogue.find(list(ids), assets_dir, "ID")
    _claim(out, {"overrides": sorted(overrides), "checkpoint": saved and str(saved.path)})
    threads = config.resolved["sim"]["threads"] or max(1, cpu_count() // jobs)
    rows: dict[str, Row] = {}
    work = []
    for source in sources:
        part = {
            "task.assembly_id": str(source.folder or source.name),
            "task.assets_dir": None,
            "sim.threads": threads,
        }
        work.append(
            (source, config.merge(part), out / source.name, saved and str(saved.path), threads)
        )
    for row in _in_workers(work, jobs):
        rows[row["id"]] = row
        write_csv(
            [rows[source.name] for source in sources if source.name in rows], out / "results.csv"
        )
        _log.info(
            "%d of %d, %s: %s",
            len(rows),
            len(work),
            row["id"],
            row.get("error") or f"seated {row['seated']:.3f}",
        )
    return [rows[source.name] for source in sources]


def _claim(out: Path, settings: dict[str, Any]) -> None:
    """Results of different settings must never end up in one table."""
    run_folder.make_folder(out, "--out")
    if not (path := out / "sweep.json").exists():
        write_text(path, json.dumps({"format_version": FORMAT_VERSION, **settings}, indent=2))
    before = _read_json(path)
    check_version(path, before.pop("format_version", None), FORMAT_VERSION)
    if before != settings:
        words = [
            *before.get("overrides", []),
            *(["--checkpoint", given] if (given := before.get("checkpoint")) else []),
        ]
        shown = " ".join(words) or "the defaults"
        raise BadKeyError(
            "--out",
            f"{out} holds a sweep with other settings: {shown}. Repeat them, or name another.",
        )


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise FileError(f"{path} is damaged: {error}. Delete it, and run this again.") from None


def _in_workers(work: Sequence[tuple[Any, ...]], jobs: int) -> Iterator[Row]:
    """Each worker is a pool of its own, because a pool does not outlive the crash of any of its processes."""
    waiting, idle = deque(work), list[ProcessPoolExecutor]()
    running: dict[Future[Row], tuple[str, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                worker = (
                    idle.pop()
                    if idle
                    else ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                )
                job = waiting.popleft()
                running[worker.submit(_run, *job)] = job[0].name, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name, worker = running.pop(future)
                if (error := future.exception()) is None:
                    idle.append(worker)
                    yield future.result()
                else:
                    worker.shutdown()
                    yield {
                        "id": name,
                        "error": str(error) if isinstance(error, TenonError) else repr(error),
                    }
    finally:
        for child in multiprocessing.active_children() if running else []:
            child.terminate()  # A run saves itself on this signal.
        for worker in [*idle, *(worker for _, worker in running.values())]:
            worker.shutdown(cancel_futures=True)


def _run(
    source: catalogue.Source, config: Config, folder: Path, checkpoint: str | None, threads: int
) -> Row:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    from tenonlab_rl.play import play
    from tenonlab_rl.train import train
    from tenonlab_tasks.assembly.cell.assembly import load_once
    from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND
    from tenonlab_tasks.assembly.cell.mate import StraightMate

    task = config.resolved["task"]
    assembly = load_once(source, task["units"], StraightMate(task["axis"]), FRANKA_HAND)
    jammed = assembly.obstruction > 0
    if (folder / "summary.json").is_file():
        summary = _read_json(folder / "summary.json")
    elif checkpoint is not None:
        summary = play(Checkpoint(checkpoint), run_dir=str(folder), config=config)
    elif run_folder.checkpoints_in(folder / run_folder.CHECKPOINTS):
        summary = train(config.merge({"resume": str(folder)}))
    else:
        shutil.rmtree(
            folder / run_folder.CHECKPOINTS, ignore_errors=True
        )  # Stopped before its first checkpoint.
        (folder / "config.yaml").unlink(missing_ok=True)
        summary = train(config.merge({"run_dir": str(folder)}))
    return {"id": source.name, "jammed": jammed, **summary}
