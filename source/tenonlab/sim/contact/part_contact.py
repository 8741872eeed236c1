"""Part contact in a scene: the proxies in its model, and the kernel that moves them before every substep."""

# mypy: disable-error-code="no-untyped-def, call-arg"

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import mujoco
import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import Launch, wp
from tenonlab.sim.contact.field import field_distances
from tenonlab.sim.contact.geometry import Geometry, pack
from tenonlab.sim.contact.lanes import KERNEL_OPTIONS, LANES, Vectors
from tenonlab.sim.contact.manifold import PROXIES, Manifold, choose_contacts, still_holds
from tenonlab.sim.contact.proxies import RADIUS, Spheres, place_proxies
from tenonlab.sim.contact.search import MOST_CANDIDATES, Candidate, Motion, find_candidates
from tenonlab.sim.contact.shape import PartPair
from tenonlab.sim.kinematics import Link, chain, chain_motion, read_pose

if TYPE_CHECKING:
    import torch

wp.set_module_options(KERNEL_OPTIONS)

_STATE = ("body_pos", "body_quat", "qpos", "qvel", "mocap_pos", "mocap_quat", "geom_pos")
_SANE = 1.0e3  # m or rad, of offset or of travel in a substep; beyond it the state has blown up


class _Engine(Protocol):
    @property
    def model(self) -> mujoco.MjModel: ...
    @property
    def num_envs(self) -> int: ...
    @property
    def device(self) -> str: ...
    @property
    def envs(self) -> range: ...
    def array(self, name: str) -> wp.array: ...


@wp.struct
class _Scene:
    first_env: int
    links: wp.array[Link]
    mocap: int
    spheres: Spheres
    timestep: float
    friction: float


@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _update(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    continued: bool,
    scene: _Scene,
    geometry: Geometry,
    candidates: wp.array2d[Candidate],
    contacts: wp.array2d[Candidate],
    manifolds: wp.array[Manifold],
    body_pos: wp.array2d[Any],
    body_quat: wp.array2d[Any],
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
    mocap_pos: wp.array2d[Any],
    mocap_quat: wp.array2d[Any],
    geom_pos: wp.array2d[Any],
):
    world = first + stride * wp.tid()
    if not mask[world]:
        return
    held, linear, angular = chain_motion(scene.links, body_pos, body_quat, qpos, qvel, world)
    to_fixed = wp.transform_inverse(read_pose(mocap_pos, mocap_quat, world, scene.mocap))
    pose = to_fixed * held
    position = wp.transform_get_translation(pose)
    turn = wp.transform_vector(to_fixed, angular) * scene.timestep
    shift = wp.transform_vector(to_fixed, linear) * scene.timestep - wp.cross(turn, position)

    motion, manifold = Motion(), Manifold()
    if wp.length(position) + wp.length(shift) + wp.length(turn) < _SANE:  # False for NaN too.
        motion = Motion(wp.quat_to_matrix(wp.transform_get_rotation(pose)), position, shift, turn)
        pair = geometry.pairs[geometry.pair_of_world[scene.first_env + world]]
        manifold = manifolds[world]
        if not (continued and still_holds(manifold.motion, motion, pair.fixed)):
            found = find_candidates(geometry, pair, motion, candidates, world)
            manifold = Manifold(
                choose_contacts(candidates, found, motion, scene.friction, contacts, world), motion
            )
    manifolds[world] = manifold
    place_proxies(
        contacts,
        manifold.count,
        manifold.motion,
        motion,
        scene.friction,
        geom_pos,
        scene.spheres,
        world,
    )


@wp.kernel
def _held_distances(
    first: int, stride: int, geometry: Geometry, points: wp.array2d[wp.vec3], out: wp.array2d[float]
):
    world = first + stride * wp.tid()
    grid = geometry.pairs[geometry.pair_of_world[world]].held
    last = points.shape[1] - 1
    for start in range(0, last + 1, LANES):
        batch = Vectors()
        for lane in range(LANES):
            for axis in range(3):
                batch[axis, lane] = points[world, wp.min(start + lane, last)][axis]
        distances, _directions = field_distances(geometry.fields, grid, batch)
        for index in range(start, wp.min(start + LANES, last + 1)):
            out[world, index] = distances[index - start]


class PartContact:
    """Contact between a part on `held_body` and a part on the mocap body `fixed_body`, which is taken to be at rest.

    Make it before `spec` is compiled. World `i` holds `pairs[pair_of_world[i]]`, each mesh in its body's frame.
    The model must use the `discrete` integrator: the others change the velocity after the solver has chosen it.
    """

    model_fields = ("geom_pos",)

    def __init__(
        self,
        spec: mujoco.MjSpec,
        held_body: str,
        fixed_body: str,
        pairs: Sequence[PartPair],
        pair_of_world: np.ndarray,
        friction: float,
    ) -> None:
        self._pairs, self._pair_of_world = list(pairs), np.asarray(pair_of_world)
        self._bodies, self._friction = (held_body, fixed_body), friction
        if not np.isin(self._pair_of_world, np.arange(len(pairs))).all():
            raise ConfigError(f"pair_of_world must hold indices into the {len(pairs)} pairs.")
        if not 0 <= friction < np.inf:
            raise ConfigError(f"The parts' friction is {friction}. Give a number from 0 upwards.")
        for name in self._bodies:
            if spec.body(name) is None:
                raise ConfigError(
                    f"Part contact names the body {name!r}, which the scene lacks. Add it first."
                )
        if not spec.body(fixed_body).mocap:
            raise ConfigError(
                f"The fixed part's body {fixed_body!r} must be a mocap body. Set mocap on it."
            )
        for proxy in range(PROXIES):
            _add_proxy(spec, self._bodies, proxy)
        self._packed: dict[str, Geometry] = {}

    def bind(self, engine: _Engine) -> None:
        """Take up the engine's arrays. Call it after compiling, and whenever one of them has been replaced."""
        model, worlds = engine.model, len(engine.envs)
        if model.opt.integrator != mujoco.mjtIntegrator.mjINT_DISCRETE:
            raise ConfigError(
                "Part contact needs MuJoCo's `discrete` integrator. Set the integrator to discrete."
            )
        if (
            engine.num_envs != len(self._pair_of_world)
            or engine.array("geom_pos").shape[0] != worlds
        ):
            raise ConfigError(
                f"Part contact was made for {len(self._pair_of_world)} worlds, each with its own geom_pos."
            )
        self._device = str(engine.device)
        found = [
            wp.empty((worlds, most), dtype=Candidate, device=self._device)
            for most in (MOST_CANDIDATES, PROXIES)
        ]
        found.append(wp.zeros(worlds, dtype=Manifold, device=self._device))
        self._everyone = wp.ones(worlds, dtype=wp.bool, device=self._device)
        held, fixed = self._bodies
        spheres, scene = Spheres(), _Scene()
        spheres.held, spheres.fixed = (
            3 * model.geom(_sphere_name(body, 0)).id for body in self._bodies
        )
        scene.first_env, scene.links = (
            engine.envs.start,
            chain(model, model.body(held).id, self._device),
        )
        scene.mocap, scene.spheres = int(model.body(fixed).mocapid[0]), spheres
        scene.timestep, scene.friction = model.opt.timestep, self._friction
        self._args = [
            scene,
            self._geometry(self._device),
            *found,
            *(engine.array(name) for name in _STATE),
        ]
        self._launches: dict[tuple[int, bool], Launch] = {}
        for continued in (False, True):  # Now, since a step may call from several threads.
            self._launch(self._everyone, continued)

    def update(self, mask: wp.array | None = None, continued: bool = False) -> None:
        """Place the proxies for the current state of every world, or of those in `mask`."""
        self._launch(self._everyone if mask is None else mask, continued)()

    def distance_query(self, points: "torch.Tensor", out: "torch.Tensor") -> Callable[[], None]:
        """A call that fills `out` (N, P) with the signed distances of `points` (N, P, 3) to each world's held mesh.

        The points are in that mesh's frame. Both tensors are float32, and are read and written in place.
        """
        if points.shape != (*out.shape, 3) or out.shape[:-1] != self._pair_of_world.shape:
            raise ConfigError(
                f"Give points (N, P, 3) and out (N, P), not {tuple(points.shape)} and {tuple(out.shape)}."
            )
        device = str(out.device)
        args = [self._geometry(device), wp.from_torch(points, dtype=wp.vec3), wp.from_torch(out)]
        return Launch(_held_distances, len(out), args, device)

    def _geometry(self, device: str) -> Geometry:
        if device not in self._packed:
            self._packed[device] = pack(self._pairs, self._pair_of_world, device)
        return self._packed[device]

    def _launch(self, mask: wp.array, continued: bool) -> Launch:
        key = id(mask), continued  # The launch keeps the mask alive, so its id is never reused.
        if key not in self._launches:
            self._launches[key] = Launch(
                _update, len(mask), [mask, continued, *self._args], self._device
            )
        return self._launches[key]


def _sphere_name(body: str, proxy: int) -> str:
    return f"{body}_proxy{proxy}"


def _add_proxy(spec: mujoco.MjSpec, bodies: tuple[str, str], proxy: int) -> None:
    for body, height in zip(bodies, (RADIUS, -10 * RADIUS), strict=True):
        spec.body(body).add_geom(
            name=_sphere_name(body, proxy),
            type=mujoco.mjtGeom.mjGEOM_SPHERE,
            size=[RADIUS, 0, 0],
            pos=[
                0,
                0,
                height,
            ],  # Off the origin, or the compiler would mark geom_pos as not worth reading.
            contype=0,
            conaffinity=0,
            mass=0,
            group=5,
            rgba=[0, 0, 0, 0],
        )
    spec.add_pair(
        geomname1=_sphere_name(bodies[0], proxy),
        geomname2=_sphere_name(bodies[1], proxy),
        condim=1,
        margin=0,
        # Only an adhesive contact reaches the solver while it is still open. This one's pull is next to nothing.
        gap=RADIUS,
        adhesion=1e-9,
        # An undamped spring far stiffer than the step resolves, which the discrete integrator makes a rigid stop.
        solref=[-1e6, 0],
        solimp=[0.1, 0.1, 0.001, 0.5, 2],
    )
