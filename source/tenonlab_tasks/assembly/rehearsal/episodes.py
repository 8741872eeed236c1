"""Rehearsing a skill through the loop that runs a real arm, and judging it by the truth."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab_deploy import Skill
from tenonlab_deploy.driver import Array
from tenonlab_deploy.geometry import displaced
from tenonlab_deploy.loop import run
from tenonlab_deploy.plan import make_plan
from tenonlab_tasks.assembly.rehearsal.cell import Cell
from tenonlab_tasks.assembly.rehearsal.conditions import draw_conditions
from tenonlab_tasks.assembly.rehearsal.run_parts import Workplace, workplace_of

_APPROACH = 0.01  # m from the start pose, outwards and at the most sideways


class Episode(NamedTuple):
    seed: int
    seated: bool
    """The truth, once the arm has stopped."""
    status: str
    """The verdict: "seated" or "failed"."""
    reason: str
    peak_force: float
    """N: the true contact force, at its greatest."""
    held_force: float
    """N: its greatest mean over 20 ms."""


@dataclass(frozen=True)
class Report:
    """What came of a rehearsal. `parts` says what stood in for the meshes."""

    parts: str
    episodes: list[Episode]

    @property
    def seated(self) -> float:
        """The share of the episodes that truly ended seated."""
        return self._share(lambda episode: episode.seated)

    @property
    def wrong(self) -> float:
        """The share in which the skill said `seated`, and the plug was not."""
        return self._share(lambda episode: episode.status == "seated" and not episode.seated)

    @property
    def missed(self) -> float:
        """The share in which the plug was seated, and the skill did not say so."""
        return self._share(lambda episode: episode.status != "seated" and episode.seated)

    @property
    def peak_force(self) -> float:
        """The mean of the episodes' peak forces, in N."""
        return float(np.mean([episode.peak_force for episode in self.episodes]))

    @property
    def held_force(self) -> float:
        """The mean of the episodes' held forces, in N."""
        return float(np.mean([episode.held_force for episode in self.episodes]))

    def text(self) -> str:
        count = len(self.episodes)
        worst = max(episode.peak_force for episode in self.episodes)
        worst_held = max(episode.held_force for episode in self.episodes)
        rows = {
            "truly seated": f"{self.seated:.3f} of {count} episode{'s' * (count > 1)}",
            "wrong verdicts": f"{self.wrong:.3f} said to be seated, and were not",
            "missed verdicts": f"{self.missed:.3f} were seated, and not said to be",
            "peak force": f"{self.peak_force:.1f} N on average, {worst:.1f} N at the most",
            "held for 20 ms": f"{self.held_force:.1f} N on average, {worst_held:.1f} N at the most",
        }
        lines = [self.parts, *(f"{name + ':':<17}{value}" for name, value in rows.items())]
        return "\n".join([*lines, *self._failures()])

    def _failures(self) -> list[str]:
        """The first episode that failed in each way, and how many did."""
        counts: Counter[str] = Counter()
        first: dict[str, Episode] = {}
        for episode in self.episodes:
            if episode.status != "seated":
                way = "".join(filter(str.isalpha, episode.reason))  # whatever its figures
                counts[way] += 1
                first.setdefault(way, episode)
        return [
            f"{count} failed as seed {first[way].seed} did: {first[way].reason}"
            for way, count in counts.most_common()
        ]

    def _share(self, counts: Callable[[Episode], bool]) -> float:
        return sum(map(counts, self.episodes)) / len(self.episodes)


def make_cell(
    skill: Skill,
    seed: int,
    socket_pose: Array | None = None,
    without: Collection[str] = (),
) -> tuple[Cell, Array]:
    """A cell with the skill's plug in its hand, a centimetre or so from the start pose.

    Args:
        skill: One that lies in its run's folder.
        seed: Draws the socket's place, the cell's errors and the readings' noise.
        socket_pose: (4, 4) the socket file's frame in the base's, as the skill is to be told it.
            None: drawn.
        without: Fields of `Conditions` to leave as in a perfect cell.

    Returns:
        The driver, and the socket's pose as the skill is to be told it.

    Raises:
        TenonError: If the part cannot be rehearsed, or the arm cannot reach the socket.
    """
    return _make_cell(skill, workplace_of(skill), seed, socket_pose, without)


def _make_cell(
    skill: Skill,
    workplace: Workplace,
    seed: int,
    socket_pose: Array | None,
    without: Collection[str],
) -> tuple[Cell, Array]:
    if seed < 0:
        raise ConfigError(f"The seed cannot be {seed}. Give 0 or more.")
    # Streams of their own, so that giving a pose changes nothing else.
    placing, erring, approaching, reading = np.random.default_rng(seed).spawn(4)
    if socket_pose is None:
        socket_pose = workplace.places(skill, placing)
    # The tool's z points the way in.
    away = np.array([*approaching.uniform(-1.0, 1.0, 2), -1.0, 0.0, 0.0, 0.0]) * _APPROACH
    tool_pose = skill.start_pose(socket_pose) @ displaced(np.eye(4), away)
    conditions = draw_conditions(erring).without(without)
    cell = Cell(
        workplace.parts, workplace.arm, socket_pose, skill.grasp, tool_pose, conditions, reading
    )
    return cell, socket_pose


def rehearse(
    skill: Skill,
    episodes: int,
    seed: int = 0,
    *,
    socket_pose: Array | None = None,
    without: Collection[str] = (),
    log_of: Callable[[int], Path] | None = None,
    on_episode: Callable[[Episode], None] | None = None,
) -> Report:
    """Run a skill in one new cell after another, from the approach to the stop.

    Args:
        skill: One that lies in its run's folder.
        episodes: How many.
        seed: That of the first. The next has `seed + 1`, so that any one can be run again alone.
        socket_pose: As for `make_cell`.
        without: Likewise.
        log_of: Gives the path of a seed's log, which must not exist. None: no log is kept.
        on_episode: Is called as each ends.
    """
    if episodes < 1:
        raise ConfigError(f"A rehearsal cannot have {episodes} episodes. Give 1 or more.")
    workplace = workplace_of(skill)
    ended = []
    for each in range(seed, seed + episodes):
        cell, told = _make_cell(skill, workplace, each, socket_pose, without)
        plan = make_plan(skill, cell, told, robot="sim")
        with TemporaryDirectory() as folder:
            outcome = run(plan, cell, log_of(each) if log_of else Path(folder, "log"))
        forces = (float(cell.peak_force), float(cell.held_force))
        ended.append(Episode(each, cell.is_seated(), *outcome, *forces))
        if on_episode:
            on_episode(ended[-1])
    return Report(workplace.describe(), ended)
