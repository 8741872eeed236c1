"""A scene before it is compiled: one `MjSpec` of a ground, entities and what components add."""

import mujoco
import numpy as np

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.schema import blame
from tenonlab.sim.actuators import add_impedance, add_servos, compensate_gravity
from tenonlab.sim.arena import worst_case_memory
from tenonlab.sim.backend import SubstepHook
from tenonlab.sim.cfg import EntityCfg, GroundCfg, PhysicsCfg, SimCfg
from tenonlab.sim.models import read_model


class Blueprint:
    """What a scene component gets to edit when it is built.

    The ground and all entities are there by then. The scene compiles it after the last component.

    Attributes:
        spec: The model of one env, which all envs share. An entity's elements are called
            `<entity>/<name>` in it. Lengths are in m, and angles in rad.
        hooks: Kernels to run before every substep. A component may append its own.
        num_envs: The number of envs that the scene will have.
    """

    def __init__(self, num_envs: int, physics: PhysicsCfg, sim: SimCfg) -> None:
        self.num_envs = num_envs
        self.hooks: list[SubstepHook] = []
        self.spec = mujoco.MjSpec()
        self.spec.compiler.degree = False
        self.spec.visual.global_.bvactive = False  # A viewer's aid that costs time in every step.
        _set_options(self.spec.option, physics, sim)
        self._memory = sim.memory

    def add_ground(self, cfg: GroundCfg) -> None:
        """Add an endless plane at z = 0, as the geom `ground`.

        Args:
            cfg: The keys of `task.scene.ground`.
        """
        ground = self.spec.worldbody.add_geom(
            name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1]
        )
        ground.friction[0] = cfg.friction

    def add_entity(self, name: str, cfg: EntityCfg) -> None:
        """Read a model file, give it its pose and actuators, and attach it to the world.

        Args:
            name: The prefix of its elements' names.
            cfg: The keys of its robot file.
        """
        entity = read_model(cfg.model, cfg.self_collisions)
        _place_root(entity, cfg)
        _name_unnamed_elements(entity)
        for body in entity.bodies[1:]:
            body.simple = False  # MuJoCo's short cut would forbid moving its centre of mass later.
        if _floors(self.spec):
            _disable_floors(entity)  # A second floor would double every contact with the ground.

        if cfg.gravity_compensation:
            compensate_gravity(entity)
        for group, actuator in cfg.actuators.items():
            with blame(f"task.scene.entities.{name}.actuators.{group}"):
                add_servos(entity, actuator)
        if cfg.impedance is not None:
            add_impedance(entity, cfg.impedance)

        # A keyframe describes a whole model, and the entity is only a part.
        for keyframe in list(entity.keys):
            entity.delete(keyframe)
        entity.option = self.spec.option  # The task decides these.
        self.spec.attach(entity, prefix=f"{name}/", frame=self.spec.worldbody.add_frame())

    def show_mesh(
        self, body: str, vertices: np.ndarray, faces: np.ndarray, rgba: tuple[float, ...]
    ) -> None:
        """Give a body a visual mesh, which has no mass and collides with nothing.

        Args:
            body: The body's name in `spec`. The mesh and its geom get the same name.
            vertices: (vertices, 3) positions in the body's frame, m.
            faces: (faces, 3) indices of vertices, anticlockwise as seen from outside.
            rgba: Red, green, blue and opacity, each from 0 to 1.
        """
        mesh = self.spec.add_mesh(name=body, uservert=vertices.ravel(), userface=faces.ravel())
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        self.spec.body(body).add_geom(
            name=body,
            type=mujoco.mjtGeom.mjGEOM_MESH,
            meshname=body,
            contype=0,
            conaffinity=0,
            mass=0,
            rgba=rgba,
        )

    def compile(self) -> mujoco.MjModel:
        """Compile `spec`. The scene calls it.

        Returns:
            The model, with `sim.memory` bytes for contacts and constraints, or else enough for
            the worst case.
        """
        _name_unnamed_sensors(self.spec)
        try:
            model = self.spec.compile()
        except ValueError as error:
            raise ConfigError(
                f"MuJoCo cannot compile the scene. Mend the model: {str(error).strip()}"
            ) from None

        # The worst case is known only from a compiled model, so another size takes a second pass.
        enough = max(model.narena, worst_case_memory(model))
        self.spec.memory = self._memory or enough
        if self.spec.memory == model.narena:
            return model
        try:
            return self.spec.compile()
        except ValueError:
            raise BadKeyError(
                "sim.memory", f"the scene does not even compile in it. Set it to {enough}."
            ) from None


def _set_options(option: mujoco.MjOption, physics: PhysicsCfg, sim: SimCfg) -> None:
    option.timestep = physics.timestep
    option.gravity = physics.gravity
    option.impratio = physics.impratio
    option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{physics.integrator.upper()}")
    option.cone = getattr(mujoco.mjtCone, f"mjCONE_{physics.cone.upper()}")
    option.solver = getattr(mujoco.mjtSolver, f"mjSOL_{sim.solver.upper()}")
    option.iterations = sim.iterations
    option.ls_iterations = sim.ls_iterations
    option.tolerance = sim.tolerance


def _place_root(spec: mujoco.MjSpec, cfg: EntityCfg) -> None:
    roots = [body for body in spec.worldbody.bodies if not body.mocap]
    if not roots:
        raise ConfigError(f"{cfg.model} holds no body. Name a model of a robot or an object.")
    root = roots[0]
    is_free = any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in root.joints)
    if cfg.floating and not is_free:
        root.add_freejoint(name="root")
    if cfg.pos is not None:
        root.pos = cfg.pos
    if cfg.quat is not None:
        root.quat = cfg.quat
        root.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT  # Not the file's `euler`, if any.


def _floors(spec: mujoco.MjSpec) -> list[mujoco.MjsGeom]:
    """The level planes at height 0, such as the one that a model saved with its scene brings."""
    floors = []
    for geom in spec.worldbody.geoms:
        is_plane = geom.type == mujoco.mjtGeom.mjGEOM_PLANE
        has_quat = geom.alt.type == mujoco.mjtOrientation.mjORIENTATION_QUAT
        is_level = has_quat and not geom.quat[1:3].any()
        if is_plane and is_level and geom.pos[2] == 0:
            floors.append(geom)
    return floors


def _disable_floors(spec: mujoco.MjSpec) -> None:
    for floor in _floors(spec):
        floor.contype = 0
        floor.conaffinity = 0
        floor.rgba[3] = 0


def _name_unnamed_elements(spec: mujoco.MjSpec) -> None:
    """Names are how terms select, and how an element is known to be an entity's."""
    elements_by_kind = {
        "body": spec.bodies,
        "joint": spec.joints,
        "site": spec.sites,
        "actuator": spec.actuators,
    }
    for kind, elements in elements_by_kind.items():
        for index, element in enumerate(elements):
            if not element.name:
                element.name = f"{kind}{index}"
    for index, geom in enumerate(spec.geoms):
        if not geom.name:
            geom.name = f"{geom.parent.name}:geom{index}"


def _name_unnamed_sensors(spec: mujoco.MjSpec) -> None:
    """So that the report of a bad reading can name its sensor."""
    for index, sensor in enumerate(spec.sensors):
        if not sensor.name:
            kind = sensor.type.name.removeprefix("mjSENS_").lower()
            sensor.name = f"{kind}{index}:{sensor.objname or sensor.refname}"
