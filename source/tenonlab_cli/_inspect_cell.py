"""The part of `inspect` that is about the cell: the arm, the grasp and the fixtures."""

import math
from collections.abc import Sequence
from pathlib import Path

from tenonlab.base.errors import BadKeyError, TenonError
from tenonlab.config.check import check
from tenonlab.config.compose import compose
from tenonlab_cli._arguments import read_overrides, split_argument
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.cell_picture import draw_cell
from tenonlab_tasks.assembly.cell.staging import stage
from tenonlab_tasks.assembly.cell.stance import Stance, choose_stance

_KEYS = ("robot", "task.socket", "task.fixtures", "task.grasp", "task.events.reset_parts.params")


class InspectedCell:
    """The default task's cell, changed by `key=value` overrides."""

    def __init__(self, overrides: Sequence[str]) -> None:
        for key, _ in map(split_argument, overrides):
            if not any(f"{key}.".startswith(f"{known}.") for known in _KEYS):
                raise BadKeyError(
                    key,
                    f"inspect takes only the cell's keys: {', '.join(_KEYS)}. "
                    "It has flags for a part's settings; see --help.",
                )
        self._config = compose(["task=assembly", *read_overrides(overrides)])
        if overrides:
            check(self._config)  # The cell reads only some keys, and would miss a typo in others.
        with self._config.tracing_keys():
            self.layout = stage(self._config.resolved["task"])
        if self.layout.placement is None:
            raise BadKeyError("task.socket", "inspect needs the event that places the socket.")
        self._placement = self.layout.placement

    def stance(self, assembly: Assembly) -> Stance:
        """Where the cell has no room for a grasp, the part's own serves for the drawing."""
        try:
            with self._config.tracing_keys():
                stance = self.layout.stance(assembly, outwards=False)
        except TenonError as error:
            stance = choose_stance(self.layout.reach, assembly, self._placement, outwards=False)
            return stance._replace(problem=str(error))
        return stance._replace(problem=stance.problem and f"task.socket: {stance.problem}")

    def describe_arm(self, stance: Stance) -> str:
        name = Path(self.layout.robot_cfg.model).stem
        if stance.problem is not None:
            return f"{name} CANNOT WORK in this cell"
        how = "its default pose" if stance.posture is None else "another posture than its default"
        return f"{name} reaches every draw of the socket, from {how}"

    def draw(self, stance: Stance, path: Path) -> None:
        draw_cell(self.layout, self._placement, stance, path)


def grasp_override(assembly: Assembly) -> str:
    """The setting that gives this grasp, for a user to start from."""
    pos = ",".join(f"{round(value, 4) + 0.0:g}" for value in assembly.grasp.pos)
    yaw = round(math.degrees(assembly.grasp.yaw))
    return f"task.grasp.pos=[{pos}] task.grasp.yaw_degrees={yaw}"
