"""A scene before it is compiled: one `MjSpec` of a ground, entities and what components add."""

import mujoco
import numpy as np

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.schema import blame
from tenonlab.sim.actuators import (
    OFF_GROUP,
    add_impedance,
    add_servos,
    compensate_gravity,
    set_armatures,
    warn_of_chatter,
)
from tenonlab.sim.additions import add_joints, add_sites
from tenonlab.sim.arena import worst_case_memory
from tenonlab.sim.cfg import EntityCfg, GroundCfg, PhysicsCfg, SimCfg
from tenonlab.sim.contact_settings import set_contacts
from tenonlab.sim.default_state import (
    DEFAULT_STATE,
    place_root,
    store_default_state,
    take_out_keyframes,
    write_default_pose,
)
from tenonlab.sim.file_actuators import choose_file_actuators, hold_pose, settle_file_actuators
from tenonlab.sim.ground import Floor
from tenonlab.sim.hidden import HIDDEN_GROUP
from tenonlab.sim.model_file import ModelFile, listed
from tenonlab.sim.options import Options
from tenonlab.sim.pose_checks import check_pose
from tenonlab.sim.substep_hook import SubstepHook
from tenonlab.sim.tool import add_tool
from tenonlab.sim.whole_model import adopt_scene_settings, write_into_elements


class Blueprint:
    """What a scene component gets to edit when it is built.

    The ground and all entities are there by then. The scene compiles it after the last component.

    Attributes:
        spec: The model of one env, which all envs share. An entity's elements are called
            `<entity>/<name>` in it. Lengths are in m, and angles in rad.
        entities: The keys of each entity's robot file, by its name.
        hooks: Kernels to run before every substep. A component may append its own.
        num_envs: The number of envs that the scene will have.
        backend: `cpu` or `warp`.
        fewest_envs: How few it could do with. A component that needs an env for each of several
            things raises it, so that a run knows beforehand whether its evaluation has enough.
        least_episode_length_s: A component may raise it, if what it finds in its files takes
            longer than `task.episode_length_s`.
    """

    def __init__(self, num_envs: int, physics: PhysicsCfg, sim: SimCfg) -> None:
        self.num_envs = num_envs
        self.backend = sim.backend
        self.fewest_envs = 1
        self.least_episode_length_s = 0.0
        self.entities: dict[str, EntityCfg] = {}
        self.hooks: list[SubstepHook] = []
        self.spec = mujoco.MjSpec()
        self.spec.compiler.degree = False
        self.spec.visual.global_.bvactive = False  # A viewer's aid that costs time in every step.
        self._options = Options(self.spec.option, physics, sim)
        self._floor = Floor(self.spec)
        self._files: list[ModelFile] = []
        self._idle_actuators: list[str] = []  # Those that no keyframe gives a control.
        self._memory = sim.memory

    def add_ground(self, cfg: GroundCfg) -> None:
        """Add an endless plane at z = 0, as the geom `ground`.

        Args:
            cfg: The keys of `task.scene.ground`.
        """
        self._floor.add_ground(cfg)

    def hand_ground_to(self, body: str) -> None:
        """Let a body's geoms be the ground. The plane is then only drawn."""
        self._floor.hand_over(body)

    def add_entity(self, name: str, cfg: EntityCfg) -> None:
        """Read a model file, give it its pose and actuators, and attach it to the world.

        Args:
            name: The prefix of its elements' names.
            cfg: The keys of its robot file.
        """
        file = ModelFile(name, cfg)
        self.entities[name] = cfg
        self._files.append(file)
        self._options.add(file)
        write_into_elements(file)
        take_out_keyframes(file)
        place_root(file)
        add_joints(file)
        if cfg.tool is not None and cfg.impedance is not None:
            add_tool(file, cfg.tool, cfg.impedance.site)
        add_sites(file)
        for body in file.spec.bodies[1:]:
            body.simple = False  # MuJoCo's short cut would forbid moving its centre of mass later.
        set_contacts(file)
        self._add_actuators(file)
        self._attach(file)
        self._floor.take_over(file)

    def add_force_sensor(self, body: str) -> None:
        """Give a body a site and a sensor of its own name, for the force from its parent."""
        self.spec.body(body).add_site(name=body, group=HIDDEN_GROUP)
        self.spec.add_sensor(
            name=body,
            type=mujoco.mjtSensor.mjSENS_FORCE,
            objtype=mujoco.mjtObj.mjOBJ_SITE,
            objname=body,
        )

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
        add_visual_mesh(self.spec, body, body, vertices, faces, rgba)

    def compile(self) -> mujoco.MjModel:
        """Compile `spec`. The scene calls it, and a component may do so earlier to see its geoms.

        Returns:
            The model, with `sim.memory` bytes for contacts and constraints, or else enough for
            the worst case.
        """
        self._options.report()
        _name_unnamed_sensors(self.spec)
        if self.spec.key(DEFAULT_STATE) is None:
            self.spec.add_key(name=DEFAULT_STATE)
        try:
            model = self.spec.compile()
        except ValueError as error:
            raise ConfigError(
                f"MuJoCo cannot compile the scene. Mend the model: {str(error).strip()}"
            ) from None

        sized = self._with_memory(model)
        roomy = max(sized, model, key=lambda candidate: candidate.narena)
        store_default_state(sized, self._default_state(roomy))
        return sized

    def _add_actuators(self, file: ModelFile) -> None:
        cfg = file.cfg
        key = f"task.scene.entities.{file.name}"
        declared = [actuator.name for actuator in file.spec.actuators]
        with blame(f"{key}.file_actuators"):
            chosen = choose_file_actuators(file)
        if cfg.gravity_compensation:
            compensate_gravity(file.spec)
        armatures: dict[str, float] = {}
        for group, actuator in cfg.actuators.items():
            with blame(f"{key}.actuators.{group}"):
                armatures |= add_servos(file, actuator, self.spec.option.timestep)
        if cfg.impedance is not None:
            add_impedance(file.spec, cfg.impedance)

        idle = settle_file_actuators(file, declared, chosen)
        set_armatures(file, armatures)  # Now that the replaced actuators have left theirs.
        if not cfg.keyframe:
            self._idle_actuators += [file.prefix + name for name in idle]
        if any(actuator.group == OFF_GROUP for actuator in file.spec.actuators):
            self.spec.option.disableactuator |= 1 << OFF_GROUP

    def _attach(self, file: ModelFile) -> None:
        adopt_scene_settings(file.spec, self.spec)
        _name_unnamed_sensors(file.spec)
        sensors = [sensor.name for sensor in file.spec.sensors]
        try:
            self.spec.attach(file.spec, prefix=file.prefix, frame=self.spec.worldbody.add_frame())
        except ValueError as error:
            raise ConfigError(
                f"MuJoCo cannot use {file.cfg.model}. Mend the model: {str(error).strip()}"
            ) from None
        lost = [name for name in sensors if self.spec.sensor(file.prefix + name) is None]
        if lost:
            file.warn(
                f"its sensors {listed(lost)} are dropped, since they measure the world body or an "
                "actuator that a servo replaces. The robot's `file_actuators` keeps an actuator."
            )

    def _with_memory(self, model: mujoco.MjModel) -> mujoco.MjModel:
        # The worst case is known only from a compiled model, so another size takes a second pass.
        enough = max(model.narena, worst_case_memory(model))
        memory = self._memory or enough
        try:
            self.spec.memory = memory
            return model if memory == model.narena else self.spec.compile()
        except (TypeError, ValueError):  # MuJoCo's binding raises the first beyond 64 bits.
            raise BadKeyError(
                "sim.memory", f"the scene does not even compile in it. Set it to {enough}."
            ) from None

    def _default_state(self, model: mujoco.MjModel) -> mujoco.MjData:
        """The state after a reset, with a warning for whatever cannot stay in it."""
        data = mujoco.MjData(model)
        for file in self._files:
            with blame(f"task.scene.entities.{file.name}"):
                write_default_pose(model, data, file)
        mujoco.mj_fwdPosition(model, data)
        for name in self._idle_actuators:
            hold_pose(model, data, model.actuator(name).id)
        for file in self._files:
            check_pose(model, data, file, self._floor)
            warn_of_chatter(model, file)
        return data


def add_visual_mesh(
    spec: mujoco.MjSpec,
    body: str,
    name: str,
    vertices: np.ndarray,
    faces: np.ndarray,
    rgba: tuple[float, ...],
) -> None:
    """`Blueprint.show_mesh` for any spec, with a `name` for the mesh and its geom."""
    mesh = spec.add_mesh(name=name, uservert=vertices.ravel(), userface=faces.ravel())
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    spec.body(body).add_geom(
        name=name,
        type=mujoco.mjtGeom.mjGEOM_MESH,
        meshname=name,
        contype=0,
        conaffinity=0,
        mass=0,
        rgba=rgba,
    )


def _name_unnamed_sensors(spec: mujoco.MjSpec) -> None:
    """So that the report of a bad reading can name its sensor."""
    for index, sensor in enumerate(spec.sensors):
        if not sensor.name:
            kind = sensor.type.name.removeprefix("mjSENS_").lower()
            sensor.name = f"{kind}{index}:{sensor.objname or sensor.refname}"
