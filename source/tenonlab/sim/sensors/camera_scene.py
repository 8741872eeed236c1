"""What cameras see: a copy of the scene's model that is only drawn, and its geoms in each env."""

from collections import defaultdict

import mujoco
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.notices import warn_once
from tenonlab.base.schema import Range
from tenonlab.math.rotation import quat_apply, quat_mul
from tenonlab.sim.backend import Backend
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.camera_optics import Lens
from tenonlab.sim.view.scenery import SCENERY, add_daylight

_CAMERA = f"{SCENERY}camera"
VISIBLE_GROUPS = (0, 1, 2)  # as in MuJoCo's viewer


def envs_that_look_alike(scene: Scene) -> list[list[int]]:
    variants = defaultdict(list)
    for index in range(scene.sim.num_envs):
        variant = tuple(each.camera_variant(index) for each in scene.components.values())
        variants[variant].append(index)
    return list(variants.values())


def model_to_draw(scene: Scene, index: int, lens: Lens, clipping_range: Range) -> mujoco.MjModel:
    """The bodies of the simulation's model as they look in one env, and a single camera."""
    spec = scene.blueprint.spec.copy()
    for component in scene.components.values():
        component.edit_camera_scene(spec, index)
    _remove_physics(spec)
    add_daylight(spec)

    camera = spec.worldbody.add_camera(name=_CAMERA)
    camera.resolution = [lens.width, lens.height]
    camera.sensor_size = [lens.width, lens.height]  # So that a length on it is in pixels.
    camera.focal_length = [lens.fx, lens.fy]
    camera.principal_length = [lens.width / 2 - lens.cx, lens.height / 2 - lens.cy]
    spec.stat.extent = 1.0  # The unit of the next two.
    spec.visual.map.znear, spec.visual.map.zfar = clipping_range
    return spec.compile()


def _remove_physics(spec: mujoco.MjSpec) -> None:
    """MuJoCo Warp would refuse some of it, and make room for the rest."""
    if spec.flexes:
        warn_once("Cameras do not see flexes. Add a geom where one must be seen.")
    measures = [*spec.keys, *spec.sensors, *spec.cameras]
    forces = [*spec.actuators, *spec.equalities, *spec.tendons, *spec.pairs, *spec.flexes]
    for element in measures + forces:
        spec.delete(element)
    for geom in spec.geoms:
        geom.contype = 0
        geom.conaffinity = 0
    spec.option = mujoco.MjSpec().option


def owners(model: mujoco.MjModel) -> list[str | None]:
    """What each geom belongs to: its body, or in the world its entity. None if it is not drawn."""
    names: list[str | None] = []
    for geom in map(model.geom, range(model.ngeom)):
        if geom.group[0] not in VISIBLE_GROUPS:
            names.append(None)
        elif geom.bodyid[0] == 0 or geom.name.startswith(SCENERY):
            names.append(geom.name.removeprefix(SCENERY).partition("/")[0] or "world")
        else:
            names.append(model.body(geom.bodyid[0]).name)
    return names


class DrawnGeoms:
    """The geoms of a model to draw, as the simulation has them in some envs.

    A term may give each env its own value of a field, as to randomise colours. That is followed.
    """

    def __init__(self, sim: Backend, model: mujoco.MjModel) -> None:
        self._sim = sim
        self._bodies = torch.tensor(model.geom_bodyid, dtype=torch.long, device=sim.device)

        # A component appends the geoms and materials that it adds, so the others keep their ranks.
        bodies = sim.model.geom_bodyid
        ranks = np.arange(sim.model.ngeom) - sim.model.body_geomadr[bodies]
        geoms = torch.tensor(model.body_geomadr[bodies] + ranks, device=sim.device)
        materials = torch.arange(sim.model.nmat, device=sim.device)
        self._places = {
            "geom_pos": geoms,
            "geom_quat": geoms,
            "geom_size": geoms,
            "geom_rgba": geoms,
            "mat_rgba": materials,
        }
        self._compiled = {name: sim.model_default(name) for name in self._places}
        self._drawn = {name: sim.xpos.new_tensor(getattr(model, name)) for name in self._places}

    def differs(self, name: str) -> bool:
        """Whether each env has its own values of a field."""
        return name in self._sim.model_fields

    def field(self, name: str, envs: Tensor) -> Tensor:
        """(len(envs) or 1, geoms or materials, size)."""
        drawn = self._drawn[name].unsqueeze(0)
        if not self.differs(name):
            return drawn
        own = self._sim.model_fields[name][envs]
        is_changed = (own != self._compiled[name]).any(dim=2, keepdim=True)
        places = self._places[name]
        values = drawn.repeat(len(envs), 1, 1)
        return values.index_copy_(1, places, torch.where(is_changed, own, drawn[:, places]))

    def poses(self, envs: Tensor) -> tuple[Tensor, Tensor]:
        """Positions, (len(envs), geoms, 3) in m, and wxyz quaternions, in the world frame."""
        body_pos = self._sim.xpos[envs][:, self._bodies]
        body_quat = self._sim.xquat[envs][:, self._bodies]
        pos = body_pos + quat_apply(body_quat, self.field("geom_pos", envs))
        return pos, quat_mul(body_quat, self.field("geom_quat", envs))
