"""`task.fixtures`: the table, clamps and walls round the socket, which move with it."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import blame, require_finite
from tenonlab.sim.arm_cfg import ShapeCfg, Vector
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.placement import Placement
from tenonlab_tasks.assembly.cell.shapes import mesh_of
from tenonlab_tasks.assembly.parts.polygons import Mesh
from tenonlab_tasks.assembly.parts.union import within_box

KEY = "task.fixtures"
MOST_FIXTURES = 100

_LARGEST = 5.0  # m
_ASIDE = 0.06  # m that the hand may go beyond its place at the seat, sideways or above its starts
_BELOW = 0.1  # m that the plug may go below its seat, if it misses the socket


@dataclass(kw_only=True)
class FixtureCfg(ShapeCfg):
    """An entry of `task.fixtures`."""

    pos: Vector = (0.0, 0.0, 0.0)
    """m: a box's centre, or the origin of a mesh's file."""
    frame: Literal["socket", "files", "world"] | None = None
    """That of `pos` and `rpy_degrees`. Null: `socket` for a box, and `files` for a mesh."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_finite(self, "pos")
        if self.size is not None and max(self.size) > _LARGEST:
            problem = (
                f"must be at most {_LARGEST:g} m, and is {list(self.size)}. Give it in metres."
            )
            raise BadKeyError("size", problem)


FixturesSetting = dict[str, FixtureCfg] | list[FixtureCfg] | None


class Fixtures:
    """The fixtures of a cell, read once for all its assemblies.

    Args:
        setting: `task.fixtures`: a table by name, or a list.
        placement: Where the socket is. None if the task has a reset of its own.
    """

    def __init__(self, setting: FixturesSetting, placement: Placement | None) -> None:
        if isinstance(setting, list):
            setting = {str(index): cfg for index, cfg in enumerate(setting)}
        self.cfgs = setting or {}
        if len(self.cfgs) > MOST_FIXTURES:
            problem = f"the limit is {MOST_FIXTURES}. Export them as one mesh."
            raise BadKeyError(KEY, f"there are {len(self.cfgs)}, and {problem}")
        self._placement = placement
        self.meshes = {}
        for name, cfg in self.cfgs.items():
            with blame(f"{KEY}.{name}"):
                self.meshes[name] = mesh_of(cfg, _LARGEST)

    def whole(self, assembly: Assembly) -> dict[str, Mesh]:
        """Each fixture in the assembly's working frame."""
        placed = {}
        for name, mesh in self.meshes.items():
            frame = self._frame(name, assembly)
            vertices = (mesh.vertices + self.cfgs[name].pos) @ frame[:3, :3].T + frame[:3, 3]
            placed[name] = Mesh(vertices, mesh.faces)
        return placed

    def near(self, assembly: Assembly) -> dict[str, Mesh]:
        """What the hand or the plug could meet of each, likewise. A table is cut down to that."""
        bounds = self._hand_space(assembly)
        near = {}
        for name, mesh in self.whole(assembly).items():
            piece = within_box(mesh, bounds)
            if len(piece.faces):
                near[name] = piece
            else:
                warn_once(
                    f"{KEY}.{name} lies too far from the socket of {assembly.name} for the plug "
                    "or the gripper to meet it. Check its `pos`, `frame` and `units`."
                )
        return near

    def start_offsets(self, assembly: Assembly) -> np.ndarray:
        """(N, 3) m: the lowest starts of the plug that are furthest off the axis, and its seat."""
        if self._placement is None or self._placement.clearance is None:
            return np.zeros((1, 3))
        spread = self._placement.spread
        height = assembly.disassembly_distance + self._placement.clearance[0]
        corners = [(x, y, height) for x, y in product([-spread, spread], repeat=2)]
        return np.array([(0.0, 0.0, 0.0), *corners])

    def _frame(self, name: str, assembly: Assembly) -> np.ndarray:
        """(4, 4) the working frame from the one that a fixture is given in."""
        cfg = self.cfgs[name]
        frame = cfg.frame or ("socket" if cfg.mesh is None else "files")
        pose = np.eye(4)
        if frame == "files":
            pose = assembly.file_from_working
        elif frame == "world":
            if self._placement is None:
                problem = "`world` needs the event `reset_parts`, which places the socket."
                raise BadKeyError(f"{KEY}.{name}.frame", f"{problem} Use `socket`.")
            pose[:3, :3] = self._placement.mount.as_matrix()
            pose[:3, 3] = self._placement.socket_pos
        return np.linalg.inv(pose)

    def _hand_space(self, assembly: Assembly) -> np.ndarray:
        """(2, 3) bounds that hold the hand and the plug, with any grasp and at any yaw."""
        gripper = assembly.gripper
        plug_radius = np.linalg.norm(assembly.plug.vertices[:, :2], axis=1).max()
        radius = plug_radius + gripper.radius + _ASIDE
        start = self._placement.start_heights[1] if self._placement else 0.0
        top = assembly.disassembly_distance + start + assembly.plug.bounds[1, 2] + gripper.height
        return np.array([[-radius, -radius, -_BELOW], [radius, radius, top + _ASIDE]]).round(3)
