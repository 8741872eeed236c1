"""One env as it is shown: a copy of the model with its visuals, its pose, and the camera's aim."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.sim.scene import Scene
from tenonlab.sim.view.cfg import ViewCfg
from tenonlab.sim.view.markers import Marker
from tenonlab.sim.view.scenery import add_surroundings, set_opacity

FIELD_OF_VIEW = 30.0  # degrees, from top to bottom

_CAMERA_LAG = 0.3  # s, so that the camera does not bob with a gait
_LINE_RADIUS = 0.014  # of the size of what is in view
_BOX_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


@dataclass(frozen=True)
class Frame:
    """The poses of one env's bodies at one time, and the markers among them."""

    pos: np.ndarray
    """(bodies, 3) origins in the world frame, m."""
    mat: np.ndarray
    """(bodies, 3, 3) rotations from each body's frame to the world's."""
    markers: Sequence[Marker] = ()

    @classmethod
    def of(cls, scene: Scene, index: int, markers: Sequence[Marker] = ()) -> "Frame":
        """A copy of the present poses of env `index`. It waits for a GPU."""
        pos = scene.sim.xpos[index].cpu().numpy().astype(float)
        mat = scene.sim.xmat[index].cpu().numpy().astype(float)
        return cls(pos, mat, markers)

    @property
    def is_finite(self) -> bool:
        arrays = [self.pos, self.mat] + [marker.segments for marker in self.markers]
        return all(np.isfinite(array).all() for array in arrays)


class _Subject(NamedTuple):
    """What the camera follows: a sphere that is fixed to a body."""

    body: int
    centre: np.ndarray
    """(3,) in the body's frame, m."""
    radius: float
    """m."""
    axes: np.ndarray
    """(3, 3) the subject's axes in the world frame, at the start of the episode."""


class Stage:
    """One env through one episode. Nothing is simulated here: frames place the bodies.

    Args:
        scene: The scene whose model is copied.
        cfg: The keys of `task.view`.
        index: The env to show.
        first: The episode's first frame.

    Attributes:
        model: The copy of the model.
        data: Its data, of which only the poses of the geoms follow the frames.
        frame: The frame that is shown.
        focus: (3,) the point at which the camera looks, in the world frame, m.
        azimuth: The camera's heading from the world's x axis, in degrees.
        size: The radius of what the camera follows, m.
    """

    def __init__(self, scene: Scene, cfg: ViewCfg, index: int, first: Frame) -> None:
        spec = scene.blueprint.spec.copy()
        for component in scene.components.values():
            component.edit_visuals(spec, index)
        add_surroundings(spec)

        self.cfg = cfg
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        mujoco.mj_kinematics(self.model, self.data)
        set_opacity(self.model, cfg.opacity)
        self._geom_mats = np.stack([_matrix(quat) for quat in self.model.geom_quat])
        self._place_geoms(first)

        self._subject = self._find_subject(list(scene.entities))
        heading = math.atan2(self._subject.axes[1, 0], self._subject.axes[0, 0])
        self.size = self._subject.radius
        self.azimuth = cfg.azimuth + math.degrees(heading)
        self.focus, self._view_radius = self._sphere_to_show()

    @property
    def distance(self) -> float:
        """From the camera to `focus`, m."""
        width, height = self.cfg.size
        narrowest_slope = math.tan(math.radians(FIELD_OF_VIEW / 2)) * min(1.0, width / height)
        return self._view_radius / narrowest_slope / self.cfg.zoom

    @property
    def direction(self) -> np.ndarray:
        """(3,) the unit vector along which the camera looks, in the world frame."""
        azimuth = math.radians(self.azimuth)
        elevation = math.radians(self.cfg.elevation)
        x = math.cos(elevation) * math.cos(azimuth)
        y = math.cos(elevation) * math.sin(azimuth)
        return np.array([x, y, -math.sin(elevation)])

    @property
    def line_radius(self) -> float:
        """The radius of the markers' lines, m."""
        return _LINE_RADIUS * math.sqrt(self.size * self._view_radius)

    def show(self, frame: Frame, dt: float) -> None:
        """Take the pose of a frame that comes `dt` seconds after the last. The camera follows."""
        self._place_geoms(frame)
        centre, radius = self._sphere_to_show()
        blend = 1 - math.exp(-dt / _CAMERA_LAG)
        self.focus = self.focus + blend * (centre - self.focus)
        self._view_radius += blend * (radius - self._view_radius)

    def _place_geoms(self, frame: Frame) -> None:
        self.frame = frame
        body_pos = frame.pos[self.model.geom_bodyid]
        body_mat = frame.mat[self.model.geom_bodyid]
        self.data.geom_xpos[:] = body_pos + np.einsum("gij,gj->gi", body_mat, self.model.geom_pos)
        self.data.geom_xmat[:] = (body_mat @ self._geom_mats).reshape(-1, 9)

    def _sphere_to_show(self) -> tuple[np.ndarray, float]:
        """The centre and radius of a sphere about the subject and the markers that must be seen."""
        subject = self._subject
        centre = self.frame.pos[subject.body] + self.frame.mat[subject.body] @ subject.centre
        radius = subject.radius
        for marker in self.frame.markers:
            if not marker.keep_in_view or not len(marker.segments):
                continue
            offsets = marker.segments.reshape(-1, 3) - centre
            distances = np.linalg.norm(offsets, axis=1)
            farthest = distances.argmax()
            # The sphere grows towards that point, and its opposite side stays where it is.
            growth = (distances[farthest] - radius) / 2
            if growth > 0:
                centre = centre + offsets[farthest] * growth / distances[farthest]
                radius += growth
        return centre, radius

    def _find_subject(self, entities: list[str]) -> _Subject:
        model = self.model
        name = self.cfg.look_at or (entities[0] if entities else "world")

        site_names = [model.site(site).name for site in range(model.nsite)]
        if name in site_names:
            site = model.site(name)
            body = int(site.bodyid[0])
            axes = self.frame.mat[body] @ _matrix(site.quat)
            return _Subject(body, site.pos, float(site.size[0]), axes)

        body_names = [model.body(body).name for body in range(model.nbody)]
        bodies = [
            body
            for body, body_name in enumerate(body_names)
            if body_name == name or body_name.startswith(f"{name}/")
        ]
        if not bodies:
            hint = suggest(name, entities + body_names + site_names)
            raise BadKeyError(
                "task.view.look_at", f"there is no entity, body or site '{name}'. {hint}"
            )
        return self._subject_around(bodies)

    def _subject_around(self, bodies: list[int]) -> _Subject:
        """A sphere on the first of the bodies, about the visible geoms of all that they carry."""
        model = self.model
        root = bodies[0]
        root_mat = self.frame.mat[root]
        is_carried = np.isin(model.geom_bodyid, _with_descendants(model, bodies))
        is_bounded = model.geom_rbound > 0
        is_visible = model.geom_rgba[:, 3] > 0
        geoms = is_carried & is_bounded & is_visible
        if not geoms.any():
            return _Subject(root, np.zeros(3), float(model.stat.extent), root_mat)

        boxes = model.geom_aabb[geoms, None]  # Centres and half-sizes, in the geoms' frames.
        corners = boxes[..., :3] + boxes[..., 3:] * _BOX_CORNERS
        geom_mats = self.data.geom_xmat[geoms].reshape(-1, 3, 3)
        corners_w = corners @ geom_mats.mT + self.data.geom_xpos[geoms, None]
        low = corners_w.min(axis=(0, 1))
        high = corners_w.max(axis=(0, 1))
        centre = root_mat.T @ ((low + high) / 2 - self.frame.pos[root])
        return _Subject(root, centre, float(np.linalg.norm(high - low) / 2), root_mat)


def _with_descendants(model: mujoco.MjModel, bodies: list[int]) -> list[int]:
    family = set(bodies)
    for body in range(bodies[0] + 1, model.nbody):  # Parents come before their children.
        if model.body_parentid[body] in family:
            family.add(body)
    return list(family)


def _matrix(quat: np.ndarray) -> np.ndarray:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quat)
    return matrix.reshape(3, 3)
