"""Simulate a fault's dump again, say where the first bad value arises, and plot the lead-up."""

from __future__ import annotations

import argparse
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.errors import FileError, MissingExtraError
from tenonlab.base.origin import Origin
from tenonlab.base.outputs import picture_of_size, refuse_foreign
from tenonlab.base.pictures import new_figure, save_figure
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser
from tenonlab_cli._pictures import require_picture_suffix, writing_picture
from tenonlab_rl.run_folder import absolute

if TYPE_CHECKING:
    from tenonlab.base.schema import ConfigData, ConfigValue
    from tenonlab.guard.dump import Dump
    from tenonlab.guard.replay import Replay

_EXAMPLES = """examples:
  tenonlab replay runs/velocity/2026-05-04_09-30-00/faults/fault_step812_env37.npz
  tenonlab replay runs/velocity/2026-05-04_09-30-00 --plot lead-up.png
  tenonlab replay fault_step812_env37.npz task.assets_dir=~/datasets/automate"""

# The recorded fields that the table and the plot show, and their labels.
_LABELS = {
    "action": "action",
    "ctrl": "ctrl",
    "qpos": "qpos",
    "qvel": "qvel",
    "qacc_warmstart": "qacc",
}
_PLOT_SIZE = (9, 10)  # in
_STEPS_SHOWN = 8
_SIGHTINGS_SHOWN = 4
_COLUMN_WIDTH = 11  # characters
_LINEAR_AXIS_LIMIT = 100  # A field with larger values gets a logarithmic axis.


def main(argv: list[str]) -> None:
    args = _parse(argv)
    if args.plot:
        _require_free(absolute(args.plot))

    from tenonlab.guard.dump import Dump, find_dump

    path = find_dump(absolute(args.dump))
    dump = Dump.load(path)
    print(f"{path}\nRecorded: {dump.fault}.\n{_lead_up_table(dump)}")

    result = _simulate(dump, args.overrides)
    print(_verdict(dump, result))

    picture = absolute(args.plot) if args.plot else path.with_suffix(".png")
    try:
        _plot_lead_up(dump, picture)
    except (MissingExtraError, FileError) as error:
        if args.plot:
            raise
        print(f"No plot. {error}")
    else:
        print(f"Plot: {picture}")


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("replay", __doc__, _EXAMPLES)
    add = parser.add_argument
    add("dump", help="a dump, or a run folder, whose first dump is taken")
    add("overrides", nargs="*", metavar="key=value", help="changes to the dump's config")
    add("--plot", metavar="FILE", help="where to save the plot (default: beside the dump)")
    args = parser.parse_intermixed_args(argv)

    refuse_placeholder(args.dump, "the dump", "faults/fault_step812_env37.npz")
    if args.plot is not None:
        require_picture_suffix(args.plot, "--plot", "lead-up.png")
    return args


def _simulate(dump: Dump, overrides: list[str]) -> Replay:
    from tenonlab.config.build import make
    from tenonlab.config.references import literal
    from tenonlab.config.tree import Config
    from tenonlab.guard.replay import replay, replay_config

    # The config is stored resolved, so nothing refers to the task's own settings any more.
    settings = frozenset(dump.config["task"])
    # Escaped first, since an upgrade may add references, which must stay live.
    source = replay_config(replace(dump, config=literal(dump.config)))
    for override in overrides:
        setting = re.match(r"\+*task\.(\w+)=", override)
        if setting and setting[1] in settings:
            _refer_to_setting(source, setting[1], source["task"][setting[1]])
    config = Config(source, settings, Origin(stored_in=dump.fault.dump))
    with make(config, overrides=overrides, auto_reset=dump.auto_reset) as env:
        result = replay(env, dump)
    return result


def _refer_to_setting(section: ConfigData, name: str, value: ConfigValue) -> None:
    """Have the terms' parameters that copy the task's setting `name` follow it again."""
    params = section.get("params")
    if isinstance(params, dict) and name in params and params[name] == value:
        params[name] = f"${{task.{name}}}"
    for inner in section.values():
        if isinstance(inner, dict):
            _refer_to_setting(inner, name, value)


def _recorded_steps(dump: Dump) -> range:
    """The numbers of the steps that the dump holds. The last is the step of the fault."""
    end = dump.fault.step + 1
    return range(end - len(dump.recording.recent["action"]), end)


def _lead_up_table(dump: Dump) -> str:
    recent = dump.recording.recent
    fields = [name for name in _LABELS if recent[name].numel()]
    if not fields:
        return "No step came before it."

    headings = ["step", *(_LABELS[name] for name in fields)]
    lines = ["", "Largest magnitudes as each step began:", _table_row(headings)]
    steps = _recorded_steps(dump)
    for step in steps[-_STEPS_SHOWN:]:
        row = step - steps.start
        magnitudes = [f"{recent[name][row].abs().max():.3g}" for name in fields]
        lines.append(_table_row([str(step), *magnitudes]))
    return "\n".join([*lines, ""])


def _table_row(cells: list[str]) -> str:
    return "".join(cell.rjust(_COLUMN_WIDTH) for cell in cells)


def _verdict(dump: Dump, result: Replay) -> str:
    span = _describe_span(dump.recording.since_snapshot)
    if result.is_exact(dump):
        lines = [f"Reproduced exactly, over {span}."]
    else:
        if result.fault:
            outcome = f"Not exactly reproduced: {result.fault}."
        else:
            outcome = "The fault did not recur."
        lines = [
            f"{outcome} Over {span}, states were within {result.deviation:.3g} of the recording.",
            "A replay differs when the run used another backend, when the task has changed, "
            "or when a term reads other envs or keeps state outside env.state.",
        ]

    if result.skipped:
        lines.append(f"Not loaded, since this env differs: {', '.join(result.skipped)}.")
    if result.fault:
        for index, sighting in enumerate(result.trail[:_SIGHTINGS_SHOWN]):
            label = "First bad value:" if index == 0 else "then"
            lines.append(f"{label:>16} {sighting}")
    return "\n".join(lines)


def _describe_span(steps: int) -> str:
    if steps == 0:
        return "a call of reset()"
    return "1 step" if steps == 1 else f"{steps} steps"


def _require_free(picture: Path) -> None:
    refuse_foreign(picture, picture_of_size(*_PLOT_SIZE), "--plot")


def _plot_lead_up(dump: Dump, path: Path) -> None:
    figure = new_figure(*_PLOT_SIZE)
    _require_free(path)
    figure.suptitle(str(dump.fault))
    panels = figure.subplots(len(_LABELS), sharex=True)
    for axes, (name, label) in zip(panels, _LABELS.items(), strict=True):
        values = dump.recording.recent[name].double()
        if values.numel():
            finite_values = values.where(values.isfinite(), math.nan)
            axes.plot(_recorded_steps(dump), finite_values, marker=".", linewidth=1)
        axes.axvline(dump.fault.step, color="red", linestyle="--")
        is_large = (values.abs() > _LINEAR_AXIS_LIMIT).any()
        axes.set(ylabel=label, yscale="symlog" if is_large else "linear")
    panels[-1].set_xlabel("step (values as it began)")
    panels[-1].xaxis.get_major_locator().set_params(integer=True)
    with writing_picture(path, "--plot"):
        save_figure(figure, path)
