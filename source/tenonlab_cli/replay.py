"""Simulate a fault's dump again, say where the first bad value arises, and plot the lead-up."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.errors import ConfigError, FileError, MissingExtraError
from tenonlab.base.pictures import SUFFIXES, new_figure, save_figure
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser

if TYPE_CHECKING:
    from tenonlab.guard.dump import Dump
    from tenonlab.guard.replay import Replay

_EXAMPLES = """examples:
  tenonlab replay runs/velocity/2026-05-04_09-30-00/faults/fault_step812_env37.npz
  tenonlab replay runs/velocity/2026-05-04_09-30-00 --plot lead-up.png
  tenonlab replay fault_step812_env37.npz task.assets_dir=~/datasets/automate"""
_SHOWN = {
    "action": "action",
    "ctrl": "ctrl",
    "qpos": "qpos",
    "qvel": "qvel",
    "qacc_warmstart": "qacc",
}
_ROWS_SHOWN, _SIGHTINGS_SHOWN = 8, 4


def main(argv: list[str]) -> None:
    args = _parse(argv)

    from tenonlab.config.build import make
    from tenonlab.config.tree import Config
    from tenonlab.guard.dump import Dump, find_dump
    from tenonlab.guard.replay import replay, replay_config

    path = find_dump(Path(args.dump).expanduser())
    dump = Dump.load(path)
    print(f"{path}\nRecorded: {dump.fault}.\n{_lead_up(dump)}")
    # The config is stored resolved, so nothing refers to the task's own settings any more.
    config = Config(replay_config(dump), declared=frozenset(dump.config["task"]))
    with make(config, overrides=args.overrides, auto_reset=dump.auto_reset) as env:
        print(_verdict(dump, replay(env, dump)))
    picture = Path(args.plot).expanduser() if args.plot else path.with_suffix(".png")
    try:
        _plot(dump, picture)
    except (MissingExtraError, FileError) as error:
        if args.plot:
            raise
        print(f"No plot. {error}")
    else:
        print(f"Plot: {picture}")


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("replay", __doc__, _EXAMPLES)
    parser.add_argument("dump", help="a dump, or a run folder, whose first dump is taken")
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="changes to the dump's config"
    )
    parser.add_argument(
        "--plot", metavar="FILE", help="where to save the plot (default: beside the dump)"
    )
    args = parser.parse_intermixed_args(argv)
    refuse_placeholder(args.dump, "the dump", "faults/fault_step812_env37.npz")
    if args.plot is not None and Path(args.plot).suffix.lower() not in SUFFIXES:
        raise ConfigError(
            f"--plot names a file that ends in {', '.join(SUFFIXES)}, such as lead-up.png."
        )
    return args


def _steps(dump: "Dump") -> range:
    return range(dump.fault.step + 1 - len(dump.recording.recent["action"]), dump.fault.step + 1)


def _lead_up(dump: "Dump") -> str:
    recent = {
        label: rows
        for name, label in _SHOWN.items()
        if (rows := dump.recording.recent[name]).numel()
    }
    if not recent:
        return "No step came before it."
    lines = [
        "",
        "Largest magnitudes as each step began:",
        "".join(f"{label:>11}" for label in ("step", *recent)),
    ]
    for row, step in list(enumerate(_steps(dump)))[-_ROWS_SHOWN:]:
        lines.append(
            f"{step:>11}" + "".join(f"{rows[row].abs().max():>11.3g}" for rows in recent.values())
        )
    return "\n".join([*lines, ""])


def _verdict(dump: "Dump", result: "Replay") -> str:
    count = dump.recording.since_snapshot
    span = f"{count} step{'s' * (count != 1)}" if count else "a call of reset()"
    if result.is_exact(dump):
        lines = [f"Reproduced exactly, over {span}."]
    else:
        outcome = (
            f"Not exactly reproduced: {result.fault}."
            if result.fault
            else "The fault did not recur."
        )
        lines = [
            f"{outcome} Over {span}, states were within {result.deviation:.3g} of the recording.",
            "A replay differs when the run used another backend, when the task has changed, or when a term reads "
            "other envs or keeps state outside env.state.",
        ]
    if result.skipped:
        lines.append(f"Not loaded, since this env differs: {', '.join(result.skipped)}.")
    for order, sighting in enumerate(result.trail[:_SIGHTINGS_SHOWN] if result.fault else []):
        lines.append(f"{'then' if order else 'First bad value:':>16} {sighting}")
    return "\n".join(lines)


def _plot(dump: "Dump", path: Path) -> None:
    figure = new_figure(9, 10)
    figure.suptitle(str(dump.fault))
    panels = figure.subplots(len(_SHOWN), sharex=True)
    for axes, (name, label) in zip(panels, _SHOWN.items(), strict=True):
        rows = dump.recording.recent[name].double()
        if rows.numel():
            axes.plot(
                _steps(dump), rows.where(rows.isfinite(), float("nan")), marker=".", linewidth=1
            )
        axes.axvline(dump.fault.step, color="red", linestyle="--")
        axes.set(ylabel=label, yscale="symlog" if (rows.abs() > 100).any() else "linear")
    panels[-1].set_xlabel("step (values as it began)")
    panels[-1].xaxis.get_major_locator().set_params(integer=True)
    try:
        save_figure(figure, path)
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror}. Name another file with --plot."
        ) from None
