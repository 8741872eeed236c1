"""The mates that turn: a thread and a bayonet. Each finds its `Route` in the meshes."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import trimesh
from scipy.ndimage import maximum_filter1d

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.cell.mate import Mate, StraightMate, WorkingFrame, advice
from tenonlab_tasks.assembly.parts import fit, heights, routes
from tenonlab_tasks.assembly.parts.catalogue import Source
from tenonlab_tasks.assembly.parts.fit import Fit
from tenonlab_tasks.assembly.parts.polar import Overlap, turning_axis
from tenonlab_tasks.assembly.parts.polygons import bounds_of
from tenonlab_tasks.assembly.parts.repair import DECIMALS
from tenonlab_tasks.assembly.parts.route import Route
from tenonlab_tasks.assembly.parts.settings import MateSettings, PartSettings, settle

_PITCH_ERROR = 0.02  # the share by which a pitch that is found may be off
_HAND_REACH = 0.15  # m from the axis, beyond which the hand meets nothing
_RING_WIDTH = 0.5e-3  # m


@dataclass(frozen=True)
class TurningMate(Mate):
    """A mate in which the plug turns about its way out."""

    @abstractmethod
    def route(self, overlap: Overlap) -> Route | None:
        """The way in, if the meshes have one of this kind."""

    @abstractmethod
    def why_not(self) -> str:
        """What was looked for in vain, as a sentence."""

    def working_frame(self, plug: np.ndarray, socket: np.ndarray) -> WorkingFrame:
        frame = super().working_frame(plug, socket)
        axis = turning_axis(frame.from_file(plug), frame.from_file(socket))
        return WorkingFrame(frame.rotation, (frame.shift + np.append(axis, 0.0)).round(DECIMALS))

    def measure(self, plug: np.ndarray, socket: np.ndarray) -> Fit:
        straight = fit.along_z(plug, socket)
        route = self.route(Overlap.of(plug, socket))
        if route is None:
            return straight
        return replace(straight, drop=route.drop, obstruction=0.0, route=route)

    def check(self, name: str, plug: np.ndarray, socket: np.ndarray, measured: Fit) -> None:
        route = measured.route
        if route is not None and route.held_below <= 0:
            raise ConfigError(
                f"{name}: the plug is barely on its thread, and would not hold a pull. Export it "
                f"at least {math.ceil(-route.held_below * 1e4 + 1) / 10:g} mm further on."
            )
        if route is not None:
            return
        other = routes.find(Overlap.of(plug, socket))
        if other is not None:
            cure = advice(other)
        elif measured.is_undercut:
            cure = f"Check task.axis={self.axis}, and that the two parts do not overlap."
        else:
            cure = "It pulls straight out: set task.mate.type=straight, with no pitch."
        raise ConfigError(f"{name}: {self.why_not()} {cure}")


@dataclass(frozen=True)
class ThreadMate(TurningMate):
    """A nut on a bolt, or a screw in a tapped hole, of either hand.

    Attributes:
        pitch: In m. None: the one that the meshes show. If it is negative, they must show a
            left-hand thread.
    """

    pitch: float | None = None

    def route(self, overlap: Overlap) -> Route | None:
        helix = routes.find_helix(overlap)
        if helix is None:
            return None
        if self.pitch is not None:
            is_other_hand = self.pitch < 0 < helix.lead
            if is_other_hand or abs(abs(self.pitch) / helix.pitch - 1) > _PITCH_ERROR:
                return None
            helix = helix._replace(lead=math.copysign(self.pitch * helix.starts, helix.lead))
        return routes.along_thread(overlap, helix)

    def why_not(self) -> str:
        with_pitch = "" if self.pitch is None else f" of task.mate.pitch={self.pitch:g}"
        return f"the plug does not unscrew along a thread{with_pitch}."


@dataclass(frozen=True)
class BayonetMate(TurningMate):
    """A plug that is pushed in as far as it goes, and then locked by less than half a turn."""

    def route(self, overlap: Overlap) -> Route | None:
        route = routes.find(overlap)
        return None if route is None or route.is_thread else route

    def why_not(self) -> str:
        return (
            "the plug is not locked as a bayonet is, by lugs in a groove that leads to the foot "
            "of a slot."
        )


def mate_of(source: Source, axis: str = "+z", given: MateSettings | None = None) -> Mate:
    """The mate of a part: as its `assembly.yaml` says, or as given, or else a straight one."""
    settings = settle(source, PartSettings(mate=given)).mate or MateSettings()
    if settings.type == "thread":
        return ThreadMate(axis, settings.pitch)
    return BayonetMate(axis) if settings.type == "bayonet" else StraightMate(axis)


def settings_of(mate: Mate) -> MateSettings:
    """The settings from which `mate_of` makes this mate."""
    if isinstance(mate, ThreadMate):
        return MateSettings(type="thread", pitch=mate.pitch)
    return MateSettings(type="bayonet") if isinstance(mate, BayonetMate) else MateSettings()


def swept(socket: np.ndarray, route: Route) -> np.ndarray:
    """All that a hand may meet of a socket (F, 3, 3) as it turns: triangles that cover it."""
    bounds = np.clip(bounds_of(socket), -_HAND_REACH, _HAND_REACH)
    points = heights.skyline(socket, heights.Grid.over(bounds, _RING_WIDTH, max_lines=250))
    ring = (np.linalg.norm(points[:, :2], axis=1) / _RING_WIDTH).astype(int)
    highest = np.full(ring.max() + 2, socket[..., 2].min())
    np.maximum.at(highest, ring, points[:, 2])
    # The hand ends as much lower as the plug does.
    highest = maximum_filter1d(highest, 2) - min(route.end_height, 0.0)
    profile = np.column_stack([_RING_WIDTH * np.arange(len(highest)), highest])
    return np.array(trimesh.creation.revolve(profile, sections=32).triangles)
