"""One env as it is shown: a copy of the model that is dressed for the eye, its pose, and where the camera is."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import spread, suggest
from tenonlab.base.schema import blame
from tenonlab.sim.scene import Scene
from tenonlab.sim.view.cfg import ViewCfg
from tenonlab.sim.view.markers import Marker

FIELD_OF_VIEW = 30.0  # degrees, from top to bottom
SKY = (0.93, 0.95, 0.98)
_LAG = 0.3  # s by which the camera trails, so that it does not bob with a gait
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


@dataclass(frozen=True)
class Frame:
    """The poses of one env's bodies at one time, and what is drawn among them."""

    pos: np.ndarray
    mat: np.ndarray
    markers: Sequence[Marker] = ()

    @classmethod
    def of(cls, scene: Scene, index: int, markers: Sequence[Marker] = ()) -> "Frame":
        pos, mat = (
            field[index].cpu().numpy().astype(float) for field in (scene.sim.xpos, scene.sim.xmat)
        )
        return cls(pos, mat, markers)

    @property
    def is_finite(self) -> bool:
        return all(
            np.isfinite(part).all()
            for part in (self.pos, self.mat, *(m.segments for m in self.markers))
        )


class Stage:
    """Env `index` through one episode, which starts at `first`. Nothing is simulated here: frames place the bodies."""

    def __init__(self, scene: Scene, cfg: ViewCfg, index: int, first: Frame) -> None:
        spec = scene.blueprint.spec.copy()
        for component in scene.components.values():
            component.dress(spec, index)
        _add_surroundings(spec)
        self.cfg, self.model = cfg, spec.compile()
        self.data = mujoco.MjData(self.model)
        mujoco.mj_kinematics(self.model, self.data)
        _fade(self.model, cfg.opacity)
        self._geom_mats = np.stack([_matrix(quat) for quat in self.model.geom_quat])
        self._place(first)

        self._body, self._offset, axes, self.size = self._find_subject(scene, first)
        """The size is the radius of what the camera follows."""
        self.azimuth = cfg.azimuth + math.degrees(math.atan2(axes[1, 0], axes[0, 0]))
        self.focus, self._reach = self._wanted(first)

    @property
    def distance(self) -> float:
        """From the camera to `focus`."""
        narrowest = math.tan(math.radians(FIELD_OF_VIEW / 2)) * min(
            1.0, self.cfg.size[0] / self.cfg.size[1]
        )
        return self._reach / narrowest / self.cfg.zoom

    @property
    def direction(self) -> np.ndarray:
        """In which the camera looks."""
        turn, down = math.radians(self.azimuth), math.radians(self.cfg.elevation)
        return np.array(
            [math.cos(down) * math.cos(turn), math.cos(down) * math.sin(turn), -math.sin(down)]
        )

    @property
    def line_radius(self) -> float:
        return 0.014 * math.sqrt(self.size * self._reach)

    def show(self, frame: Frame, dt: float) -> None:
        """Take the pose of a frame that comes `dt` seconds after the last."""
        self._place(frame)
        (focus, reach), share = self._wanted(frame), 1 - math.exp(-dt / _LAG)
        self.focus = self.focus + share * (focus - self.focus)
        self._reach += share * (reach - self._reach)

    def _place(self, frame: Frame) -> None:
        model, data, body = self.model, self.data, self.model.geom_bodyid
        self.frame = frame
        data.geom_xpos[:] = frame.pos[body] + np.einsum(
            "gij,gj->gi", frame.mat[body], model.geom_pos
        )
        data.geom_xmat[:] = (frame.mat[body] @ self._geom_mats).reshape(-1, 9)

    def _wanted(self, frame: Frame) -> tuple[np.ndarray, float]:
        """A sphere about the subject and the markers that must be seen."""
        centre = frame.pos[self._body] + frame.mat[self._body] @ self._offset
        reach = self.size
        for points in (
            marker.segments.reshape(-1, 3) for marker in frame.markers if marker.keep_in_view
        ):
            away = np.linalg.norm(points - centre, axis=1)
            if len(away) and (growth := (away.max() - reach) / 2) > 0:
                centre, reach = (
                    centre + (points[away.argmax()] - centre) * growth / away.max(),
                    reach + growth,
                )
        return centre, reach

    def _find_subject(
        self, scene: Scene, frame: Frame
    ) -> tuple[int, np.ndarray, np.ndarray, float]:
        """The body that the camera follows, the centre in that body's frame, the axes in the world's, and a radius."""
        model, name = self.model, self.cfg.look_at or next(iter(scene.entities), "world")
        bodies, sites = _body_names(model), [model.site(i).name for i in range(model.nsite)]
        if name in sites:
            site = model.site(name)
            body = int(site.bodyid[0])
            return body, site.pos, frame.mat[body] @ _matrix(site.quat), float(site.size[0])
        found = [i for i, body in enumerate(bodies) if body == name or body.startswith(f"{name}/")]
        if not found:
            known = [*scene.entities, *bodies, *sites]
            raise BadKeyError(
                "task.view.look_at",
                f"there is no entity, body or site '{name}'. {suggest(name, known)}",
            )
        body, family = found[0], set(found)
        for child in range(body + 1, model.nbody):  # Parents come before their children.
            family |= {child} if model.body_parentid[child] in family else set()
        geoms = (
            np.isin(model.geom_bodyid, list(family))
            & (model.geom_rbound > 0)
            & (model.geom_rgba[:, 3] > 0)
        )
        if not geoms.any():
            return body, np.zeros(3), frame.mat[body], float(model.stat.extent)
        corners = model.geom_aabb[geoms, None, :3] + model.geom_aabb[geoms, None, 3:] * _CORNERS
        points = (
            corners @ self.data.geom_xmat[geoms].reshape(-1, 3, 3).mT
            + self.data.geom_xpos[geoms, None]
        )
        low, high = points.min((0, 1)), points.max((0, 1))
        offset = frame.mat[body].T @ ((low + high) / 2 - frame.pos[body])
        return body, offset, frame.mat[body], float(np.linalg.norm(high - low) / 2)


def add_stand(spec: mujoco.MjSpec, body: mujoco.MjsBody, top: np.ndarray, width: float) -> None:
    """Put a block under a body that floats, with centimetre squares for a sense of scale. `top` is in its frame."""
    half = np.array([0.01 * math.ceil(width / 0.01 + 3)] * 2 + [0.25])
    block = body.add_geom(
        name=f"view/{body.name}_stand", type=mujoco.mjtGeom.mjGEOM_BOX, contype=0, conaffinity=0
    )
    block.pos, block.size, block.mass = top - [0, 0, half[2] + 1e-4], half, 0
    block.material = _add_tiles(spec, block.name, 0.01, 0.97)


def _add_tiles(spec: mujoco.MjSpec, name: str, side: float, shade: float) -> str:
    """Add a material of two-tone squares, `side` metres wide, and return its name."""
    texture = spec.add_texture(
        name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=256, height=256
    )
    texture.builtin = mujoco.mjtBuiltin.mjBUILTIN_CHECKER
    texture.rgb1, texture.rgb2 = shade * np.array(SKY), 0.92 * shade * np.array(SKY)
    material = spec.add_material(name=name, texuniform=True, texrepeat=[1 / side] * 2, specular=0.0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    return name


def _add_surroundings(spec: mujoco.MjSpec) -> None:
    """A tiled floor, a sky and one sun, in place of whatever a model file brought."""
    for light in list(spec.lights):
        spec.delete(light)
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, diffuse=[0.36] * 3, specular=[0.15] * 3
    )
    head = spec.visual.headlight
    head.active, head.ambient, head.diffuse, head.specular = True, [0.5] * 3, [0.3] * 3, [0.05] * 3
    for texture in [
        texture for texture in spec.textures if texture.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX
    ]:
        spec.delete(texture)
    sky = spec.add_texture(
        name="view/sky", type=mujoco.mjtTexture.mjTEXTURE_SKYBOX, width=8, height=48
    )
    sky.builtin, sky.rgb1, sky.rgb2 = mujoco.mjtBuiltin.mjBUILTIN_FLAT, SKY, SKY
    planes = [
        geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE and geom.rgba[3] > 0
    ]
    material = _add_tiles(spec, "view/floor", 0.5, 1.0)
    for plane in planes or [
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, contype=0, conaffinity=0)
    ]:
        plane.size, plane.material, plane.rgba, plane.group = [0, 0, 1], material, [1, 1, 1, 1], 0


def _fade(model: mujoco.MjModel, opacity: dict[str, float]) -> None:
    with blame("task.view.opacity"):
        alpha = np.array(spread(opacity, _body_names(model), "body", 1.0))[model.geom_bodyid]
    alpha[[model.geom(i).name.startswith("view/") for i in range(model.ngeom)]] = 1.0
    painted = (model.geom_matid >= 0) & (alpha < 1)
    model.geom_rgba[painted], model.geom_matid[painted] = (
        model.mat_rgba[model.geom_matid[painted]],
        -1,
    )
    model.geom_rgba[:, 3] *= alpha


def _body_names(model: mujoco.MjModel) -> list[str]:
    return [model.body(i).name for i in range(model.nbody)]


def _matrix(quat: np.ndarray) -> np.ndarray:
    mujoco.mju_quat2Mat(matrix := np.empty(9), quat)
    return matrix.reshape(3, 3)
