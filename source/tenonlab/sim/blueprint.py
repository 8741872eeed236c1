"""A scene before it is compiled: one `MjSpec`, composed of a ground, entities and whatever components add."""

from typing import Any

import mujoco

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.schema import blame
from tenonlab.sim.actuators import ONE_DOF, add_impedance, add_servos
from tenonlab.sim.arena import worst_case_memory
from tenonlab.sim.backend import SubstepHook
from tenonlab.sim.cfg import EntityCfg, GroundCfg, PhysicsCfg, SimCfg
from tenonlab.sim.models.model_file import read_model


class Blueprint:
    """What a component gets to edit. An entity's elements are called `<entity>/<name>` in `spec`."""

    def __init__(self, num_envs: int, physics: PhysicsCfg, sim: SimCfg) -> None:
        self.num_envs = num_envs
        self.hooks: list[SubstepHook] = []
        self.spec = mujoco.MjSpec()
        self.spec.compiler.degree = False
        option = self.spec.option
        option.timestep, option.gravity, option.impratio = (
            physics.timestep,
            physics.gravity,
            physics.impratio,
        )
        option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{physics.integrator.upper()}")
        option.cone = getattr(mujoco.mjtCone, f"mjCONE_{physics.cone.upper()}")
        option.solver = getattr(mujoco.mjtSolver, f"mjSOL_{sim.solver.upper()}")
        option.iterations, option.ls_iterations, option.tolerance = (
            sim.iterations,
            sim.ls_iterations,
            sim.tolerance,
        )
        self.spec.visual.global_.bvactive = False  # A viewer's aid that costs time in every step.
        self._memory = sim.memory

    def add_ground(self, cfg: GroundCfg) -> None:
        ground = self.spec.worldbody.add_geom(
            name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1]
        )
        ground.friction[0] = cfg.friction

    def add_entity(self, name: str, cfg: EntityCfg) -> None:
        child = read_model(cfg.model, cfg.self_collisions)
        roots = [body for body in child.worldbody.bodies if not body.mocap]
        if not roots:
            raise ConfigError(f"{cfg.model} holds no body. Name a model of a robot or an object.")
        root = roots[0]
        if cfg.floating and not any(
            joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in root.joints
        ):
            root.add_freejoint(name="root")
        if cfg.pos is not None:
            root.pos = cfg.pos
        if cfg.quat is not None:
            root.quat, root.alt.type = cfg.quat, mujoco.mjtOrientation.mjORIENTATION_QUAT
        _name_the_nameless(child)
        for body in child.bodies[1:]:
            body.simple = False  # MuJoCo's short cut would forbid moving its centre of mass later.
        if _floors(self.spec):
            for floor in _floors(
                child
            ):  # A second floor would double every contact with the ground.
                floor.contype = floor.conaffinity = floor.rgba[3] = 0
        if cfg.gravity_compensation:
            _compensate_gravity(child)
        for group, actuator in cfg.actuators.items():
            with blame(f"task.scene.entities.{name}.actuators.{group}"):
                add_servos(child, actuator)
        if cfg.impedance is not None:
            add_impedance(child, cfg.impedance)
        for key in list(
            child.keys
        ):  # A keyframe describes a whole model, and the entity is only a part.
            child.delete(key)
        child.option = self.spec.option  # The task decides these.
        self.spec.attach(child, prefix=f"{name}/", frame=self.spec.worldbody.add_frame())

    def show_mesh(self, body: str, vertices: Any, faces: Any, rgba: tuple[float, ...]) -> None:
        """Give a body a mesh to be seen by, which has no mass and touches nothing."""
        mesh = self.spec.add_mesh(name=body, uservert=vertices.ravel(), userface=faces.ravel())
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        kind = mujoco.mjtGeom.mjGEOM_MESH
        self.spec.body(body).add_geom(
            name=body, type=kind, meshname=body, contype=0, conaffinity=0, mass=0, rgba=rgba
        )

    def compile(self) -> mujoco.MjModel:
        for index, sensor in enumerate(self.spec.sensors):  # So that a fault can name its sensor.
            kind = sensor.type.name.removeprefix("mjSENS_").lower()
            sensor.name = sensor.name or f"{kind}{index}:{sensor.objname or sensor.refname}"
        try:
            model = self.spec.compile()
        except ValueError as error:
            raise ConfigError(
                f"MuJoCo cannot compile the scene. Mend the model: {str(error).strip()}"
            ) from None
        enough = max(model.narena, worst_case_memory(model))
        self.spec.memory = self._memory or enough
        try:
            return model if self.spec.memory == model.narena else self.spec.compile()
        except ValueError:
            raise BadKeyError(
                "sim.memory", f"the scene does not even compile in it. Set it to {enough}."
            ) from None


def _floors(spec: mujoco.MjSpec) -> list[Any]:
    """The level planes at height 0, such as the one that a model saved with its scene brings."""
    planes = [geom for geom in spec.worldbody.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    upright = [geom for geom in planes if geom.alt.type == mujoco.mjtOrientation.mjORIENTATION_QUAT]
    return [geom for geom in upright if geom.pos[2] == 0 and not geom.quat[1:3].any()]


def _name_the_nameless(spec: mujoco.MjSpec) -> None:
    """Names are how terms select, and how an element is known to be an entity's."""
    elements: dict[str, Any] = {
        "body": spec.bodies,
        "joint": spec.joints,
        "geom": spec.geoms,
        "site": spec.sites,
    }
    for kind, items in (elements | {"actuator": spec.actuators}).items():
        for index, item in enumerate(items):
            if not item.name:
                item.name = (
                    f"{item.parent.name}:{kind}{index}" if kind == "geom" else f"{kind}{index}"
                )


def _compensate_gravity(spec: mujoco.MjSpec) -> None:
    for body in spec.bodies[1:]:
        body.gravcomp = 1.0
    for joint in spec.joints:
        joint.actgravcomp = (
            joint.type in ONE_DOF
        )  # The motors do the holding, within their torque limits.
