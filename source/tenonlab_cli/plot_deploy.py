"""Plot depth and force against time for logs of `deploy`, beside simulated episodes."""

from __future__ import annotations

import argparse
import re
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.names import import_extra
from tenonlab.base.outputs import picture_of_size, refuse_foreign
from tenonlab.base.pictures import save_figure
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser
from tenonlab_cli._pictures import require_picture_suffix, writing_picture
from tenonlab_rl.run_folder import absolute

if TYPE_CHECKING:
    from tenonlab.config.tree import Config
    from tenonlab_deploy.log import Log
    from tenonlab_tasks.assembly.evaluation.traces import Trace

_EXAMPLES = """examples:
  tenonlab plot-deploy runs/peg/deployments/2026-05-04_09-30-00_franka.jsonl
  tenonlab plot-deploy runs/peg/deployments/*.jsonl --beside runs/peg --plot both.png
  tenonlab plot-deploy seat.jsonl --beside runs/peg task.protocol=realistic"""
_EPISODES = 16


def main(argv: list[str]) -> None:
    args = _parse(argv)

    from tenonlab_tasks.assembly.evaluation.traces import PICTURE_SIZE, trace_figure

    paths = [absolute(name) for name in args.logs]
    logs = {path: _read(path) for path in paths}
    picture = absolute(args.plot) if args.plot else paths[0].with_name(f"{paths[0].stem}.png")
    refuse_foreign(picture, picture_of_size(*PICTURE_SIZE), "--plot")
    import_extra("matplotlib", "view")  # Before the wait for a simulation.

    logged = _labelled(logs)
    simulated = []
    if args.beside is not None:
        run, *overrides = args.beside
        parts = {log.part for log in logs.values()}
        simulated = _simulate(run, parts, args.episodes, overrides)
    with writing_picture(picture, "--plot"):
        save_figure(trace_figure(logged, simulated), picture)
    print(f"Plot: {picture}")


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("plot-deploy", __doc__, _EXAMPLES)
    add = parser.add_argument
    add("logs", nargs="+", metavar="LOG", help="a log of `deploy`, real or rehearsed")
    add("--beside", nargs="+", metavar=("RUN", "key=value"), help="simulate this run's policy too")
    add("--episodes", type=int, metavar="N", help=f"how many to simulate (default: {_EPISODES})")
    add("--plot", metavar="FILE", help="where to save the plot (default: beside the first log)")
    args, rest = parser.parse_known_args(argv)
    if rest:  # Overrides may come last, as in every other command.
        if args.beside is None or not all(re.match(r"~|[^-].*=", word) for word in rest):
            parser.error(f"unrecognized arguments: {' '.join(rest)}")
        args.beside += rest

    for log in args.logs:
        refuse_placeholder(log, "the log", "runs/peg/deployments/2026-05-04_09-30-00_sim.jsonl")
    if args.beside is not None:
        refuse_placeholder(args.beside[0], "--beside", "runs/peg")
    if args.episodes is None:
        args.episodes = _EPISODES
    elif args.beside is None or args.episodes < 1:
        raise ConfigError("--episodes takes a count above 0, and needs --beside RUN to simulate.")
    if args.plot is not None:
        require_picture_suffix(args.plot, "--plot", "a.png")
    return args


def _read(path: Path) -> Log:
    from tenonlab_deploy.driver import SetupError
    from tenonlab_deploy.log import read_log

    try:
        return read_log(path)
    except SetupError as error:
        raise FileError(str(error)) from None


def _labelled(logs: dict[Path, Log]) -> dict[str, Trace]:
    """A trace for each log, or for each kind of log if there are too many to tell apart."""
    from tenonlab_tasks.assembly.evaluation.traces import MOST_LABELS

    traces = {path: _trace(path, log) for path, log in logs.items()}
    kinds = defaultdict(list)
    for path, log in logs.items():
        kinds[f"{log.part} on {log.robot}: {log.status}"].append(traces[path])
    if len(kinds) <= MOST_LABELS < len(logs):
        # The rarest is drawn last, so that one real run shows among its rehearsals.
        by_count = sorted(kinds.items(), key=lambda kind: -len(kind[1]))
        return {f"{len(alike)} of {kind}": _joined(alike) for kind, alike in by_count}
    names = _names(list(logs))
    return {f"{names[path]}: {log.status}": traces[path] for path, log in logs.items()}


def _joined(traces: list[Trace]) -> Trace:
    """One line, which NaN breaks between the episodes."""
    import numpy as np

    return traces[0]._replace(
        time=np.concatenate([np.append(trace.time, np.nan) for trace in traces]),
        depth=np.concatenate([np.append(trace.depth, np.nan) for trace in traces]),
        force=np.concatenate([np.append(trace.force, np.nan) for trace in traces]),
    )


def _names(paths: list[Path]) -> dict[Path, str]:
    is_unique = len({path.stem for path in paths}) == len(paths)
    return {path: path.stem if is_unique else str(path) for path in paths}


def _trace(path: Path, log: Log) -> Trace:
    from tenonlab_tasks.assembly.evaluation.traces import Trace

    if not len(log.time):
        raise FileError(f"{path} holds no reading ({log.reason}). Name another log.")
    # An approach that failed is all that there is to see of its run.
    rows = log.phase == "skill" if "skill" in log.phase else slice(None)
    time = log.time[rows]
    return Trace(time - time[0], log.depth[rows], log.force[rows], log.seat_depth)


def _simulate(run: str, parts: set[str], episodes: int, overrides: list[str]) -> list[Trace]:
    from tenonlab.config.compose import compose
    from tenonlab_cli._arguments import read_overrides
    from tenonlab_cli._run_config import stored_config
    from tenonlab_rl.checkpoint import Checkpoint

    checkpoint = Checkpoint(run, "--beside")
    overrides = read_overrides(overrides)
    config = _only_with(parts, compose(overrides, stored=stored_config(checkpoint, overrides)))

    from tenonlab_rl.play import watch
    from tenonlab_tasks.assembly.evaluation.trace_recorder import TraceRecorder

    recorder = TraceRecorder()
    watch(checkpoint, config, max(episodes, len(parts)), [recorder])
    return recorder.traces


def _only_with(parts: set[str], config: Config) -> Config:
    """The run's config, with none of its assemblies but those of the logs."""
    from tenonlab.config.references import literal
    from tenonlab_tasks.assembly.parts import catalogue

    task = config.resolved["task"]
    given = task.get("assembly_id")
    sources = catalogue.find(given, task.get("assets_dir")) if given else []
    if missing := parts - {source.name for source in sources}:
        raise ConfigError(
            f"--beside: that run did not train on the part '{min(missing)}' of the logs. "
            "Name the run that was deployed."
        )
    if len(sources) == len(parts):
        return config
    own = [source.id for source in sources if source.name in parts]
    return config.merge(literal({"task.assembly_id": own}))
