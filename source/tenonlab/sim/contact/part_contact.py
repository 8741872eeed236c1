"""Part contact in a scene: the hook that moves the proxies before every substep."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import Launch, compile_ahead, wp
from tenonlab.sim.contact.cfg import DEFAULT_CFG, ContactCfg
from tenonlab.sim.contact.geometry import Geometry, pack
from tenonlab.sim.contact.manifold import PROXIES, Manifold
from tenonlab.sim.contact.proxies import (
    add_proxies,
    find_spheres,
    set_stiffness,
)
from tenonlab.sim.contact.query import held_distances
from tenonlab.sim.contact.search import GPU_SEARCHERS, Candidate
from tenonlab.sim.contact.shape import PartPair
from tenonlab.sim.contact.substep import ENGINE_ARRAYS, ContactScene, spread_search, update_kernel
from tenonlab.sim.kinematics import chain

if TYPE_CHECKING:
    import torch

    from tenonlab.sim.substep_hook import Engine


def compile_for_cpu() -> None:
    """Have another core compile the kernels for `sim=cpu`, while this one reads and bakes parts."""
    types = dict.fromkeys(ENGINE_ARRAYS, wp.array2d[wp.float64])
    compile_ahead(held_distances, wp.overload(update_kernel(False), types))


class PartContact:
    """Contact between a moving part and a part at rest. Give it to the backend as a hook.

    The model must use the `discrete` integrator: the others change the velocity after the solver
    has chosen it.

    Args:
        spec: The scene, before it is compiled. The proxies are added to it.
        held_body: The body that carries the held part, whose mesh is in this body's frame.
        fixed_body: The mocap body that carries the fixed part, likewise, or a child in its frame.
        pairs: The baked parts.
        pair_of_world: (N,) indices: world `i` holds `pairs[pair_of_world[i]]`.
        friction: The coefficient of Coulomb friction between the parts.
        cfg: The tolerances of the pairs that have none of their own. The parts' resolution is that
            with which they were baked.
    """

    model_fields: tuple[str, ...] = ("geom_pos",)

    def __init__(
        self,
        spec: mujoco.MjSpec,
        held_body: str,
        fixed_body: str,
        pairs: Sequence[PartPair],
        pair_of_world: np.ndarray,
        friction: float,
        cfg: ContactCfg = DEFAULT_CFG,
    ) -> None:
        if not np.isin(pair_of_world, np.arange(len(pairs))).all():
            raise ConfigError(f"pair_of_world must hold indices into the {len(pairs)} pairs.")
        if not 0 <= friction < np.inf:
            raise ConfigError(f"The parts' friction is {friction}. Give a number from 0 upwards.")
        _check_bodies(spec, held_body, fixed_body)
        self._held_body = held_body
        self._fixed_body = fixed_body
        self.pairs = list(pairs)
        self._pair_of_world = np.asarray(pair_of_world)
        self._friction = friction
        self.cfg = cfg
        cfgs = [self.cfg_of(pair) for pair in range(len(pairs))]
        self._max_candidates = max(own.max_candidates for own in cfgs)
        self._stiffness = np.array([own.stiffness for own in cfgs])[self._pair_of_world]
        if np.ptp(self._stiffness):
            self.model_fields += ("pair_solref",)
        add_proxies(spec, held_body, fixed_body, float(self._stiffness[0]))
        self._geometry_of_device: dict[str, Geometry] = {}
        self._frictions_of_device: dict[str, wp.array] = {}

    def bind(self, engine: "Engine") -> None:
        """Take up the engine's arrays: after compiling, and whenever one of them is replaced."""
        self._check_engine(engine)
        worlds = len(engine.envs)
        device = str(engine.device)
        self._device = device
        self._all_worlds = wp.ones(worlds, dtype=wp.bool, device=device)
        self._is_spread = engine.spreads_work
        scene = self._scene(engine)
        if "pair_solref" in self.model_fields:
            stiffness = self._stiffness[engine.envs.start : engine.envs.stop]
            set_stiffness(engine.model, scene.spheres, engine.array("pair_solref"), stiffness)
        self._args = [scene, self._geometry(device), *map(engine.array, ENGINE_ARRAYS)]
        self._launches: dict[tuple[int, bool], list[Launch]] = {}
        # Recorded now, since a step may call from several threads.
        self._launch(self._all_worlds, continued=False)
        self._launch(self._all_worlds, continued=True)

    def update(self, mask: wp.array | None = None, continued: bool = False) -> None:
        """Place the proxies for the current state.

        Args:
            mask: Booleans, one for each of the engine's worlds: which to update. None is all.
            continued: Whether this substep follows another of the same step, so that its contacts
                may be kept while they hold.
        """
        if mask is None:
            mask = self._all_worlds
        for launch in self._launch(mask, continued):
            launch()

    def cfg_of(self, pair: int) -> ContactCfg:
        """The config in force for one of the pairs."""
        return self.pairs[pair].cfg or self.cfg

    def friction(self, device: "torch.device") -> "torch.Tensor":
        """(N,) each world's coefficient of friction, on the engine's device. It may be written."""
        coefficients: torch.Tensor = wp.to_torch(self._frictions(str(device)))
        return coefficients

    def distance_query(self, points: "torch.Tensor", out: "torch.Tensor") -> Callable[[], None]:
        """Prepare to measure signed distances to each world's held mesh.

        Args:
            points: (N, P, 3) float32, in metres in that mesh's frame.
            out: (N, P) float32, for the distances in metres, which are negative inside.

        Returns:
            A call that reads `points` as they are then, and fills `out` in place.
        """
        if points.shape != (*out.shape, 3) or out.shape[:-1] != self._pair_of_world.shape:
            raise ConfigError(
                "Give points (N, P, 3) and out (N, P), "
                f"not {tuple(points.shape)} and {tuple(out.shape)}."
            )
        device = str(out.device)
        args = [self._geometry(device), wp.from_torch(points, dtype=wp.vec3), wp.from_torch(out)]
        return Launch(held_distances, len(out), args, device)

    def _check_engine(self, engine: "Engine") -> None:
        if engine.model.opt.integrator != mujoco.mjtIntegrator.mjINT_DISCRETE:
            raise ConfigError(
                "Part contact needs MuJoCo's `discrete` integrator. Set the integrator to discrete."
            )
        worlds = len(self._pair_of_world)
        has_own_geoms = engine.array("geom_pos").shape[0] == len(engine.envs)
        if engine.num_envs != worlds or not has_own_geoms:
            raise ConfigError(
                f"Part contact was made for {worlds} worlds, each with its own geom_pos."
            )

    def _scene(self, engine: "Engine") -> ContactScene:
        model = engine.model
        scene = ContactScene()
        scene.first_env = engine.envs.start
        scene.links = chain(model, model.body(self._held_body).id, self._device)
        scene.mocap = int(model.body_mocapid[model.body(self._fixed_body).rootid[0]])
        scene.spheres = find_spheres(model, self._fixed_body)
        scene.timestep = model.opt.timestep
        scene.friction = self._frictions(self._device)
        worlds = len(engine.envs)
        rows = worlds * GPU_SEARCHERS if self._is_spread else worlds
        with wp.ScopedDevice(self._device):
            scene.candidates = wp.empty((rows, self._max_candidates), dtype=Candidate)
            scene.counts = wp.zeros(rows, dtype=int)
            scene.contacts = wp.empty((worlds, PROXIES), dtype=Candidate)
            scene.manifolds = wp.zeros(worlds, dtype=Manifold)
        return scene

    def _geometry(self, device: str) -> Geometry:
        if device not in self._geometry_of_device:
            geometry = pack(self.pairs, self._pair_of_world, self.cfg, device)
            self._geometry_of_device[device] = geometry
        return self._geometry_of_device[device]

    def _frictions(self, device: str) -> wp.array:
        if device not in self._frictions_of_device:
            worlds = len(self._pair_of_world)
            frictions = wp.full(worlds, float(self._friction), dtype=float, device=device)
            self._frictions_of_device[device] = frictions
        return self._frictions_of_device[device]

    def _launch(self, mask: wp.array, continued: bool) -> list[Launch]:
        key = (id(mask), continued)  # The launch keeps the mask alive, so its id is never reused.
        if key not in self._launches:
            args = [mask, continued, *self._args]
            launches = [Launch(update_kernel(self._is_spread), len(mask), args, self._device)]
            if self._is_spread:
                searchers = len(mask) * GPU_SEARCHERS
                launches.insert(0, Launch(spread_search, searchers, args[:-1], self._device))
            self._launches[key] = launches
        return self._launches[key]


def _check_bodies(spec: mujoco.MjSpec, held_body: str, fixed_body: str) -> None:
    for name in (held_body, fixed_body):
        if spec.body(name) is None:
            raise ConfigError(
                f"Part contact names the body {name!r}, which the scene lacks. Add it first."
            )
    fixed = spec.body(fixed_body)
    shares_frame = not (fixed.joints or any(fixed.pos) or any(fixed.quat[1:]))
    if not (fixed.mocap or (shares_frame and fixed.parent and fixed.parent.mocap)):
        raise ConfigError(
            f"The fixed part's body {fixed_body!r} must be a mocap body. Set mocap on it."
        )
