"""The kernels that move the proxies before a substep.

On the CPU one thread takes a world from its pose to its proxies. On a GPU, `spread_search` first
shares each world's points among several threads.

The engine's arrays are float64 on the CPU backend and float32 on Warp's, hence `Any`.
"""

# mypy: disable-error-code="no-untyped-def, call-arg"

from functools import cache
from typing import Any

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.contact.geometry import Geometry, Pair
from tenonlab.sim.contact.manifold import Manifold, choose_contacts, still_holds
from tenonlab.sim.contact.motion import Motion
from tenonlab.sim.contact.proxies import Spheres, place_proxies
from tenonlab.sim.contact.search import (
    ALONE,
    GPU_SEARCHERS,
    Candidate,
    find_candidates,
    gather_candidates,
)
from tenonlab.sim.kinematics import Link, chain_motion, read_pose

ENGINE_ARRAYS = ("body_pos", "body_quat", "qpos", "qvel", "mocap_pos", "mocap_quat", "geom_pos")
_SANE = 1.0e3  # m or rad, of offset or of travel in a substep; beyond it the state has blown up


@wp.struct
class ContactScene:
    first_env: int  # that this engine holds
    links: wp.array[Link]  # from the world to the held body
    mocap: int  # the fixed body's
    spheres: Spheres
    timestep: float  # s
    friction: wp.array[float]  # of all envs
    candidates: wp.array2d[Candidate]  # a row for each searcher of each world
    counts: wp.array[int]  # of those rows, after `spread_search`
    contacts: wp.array2d[Candidate]
    manifolds: wp.array[Manifold]


@wp.func
def _held_motion(
    scene: ContactScene,
    body_pos: wp.array2d[Any],
    body_quat: wp.array2d[Any],
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
    mocap_pos: wp.array2d[Any],
    mocap_quat: wp.array2d[Any],
    world: int,
):
    """The held part's motion in the fixed part's frame, and whether the state is sane."""
    held, linear, angular = chain_motion(scene.links, body_pos, body_quat, qpos, qvel, world)
    to_fixed = wp.transform_inverse(read_pose(mocap_pos, mocap_quat, world, scene.mocap))
    pose = to_fixed * held
    position = wp.transform_get_translation(pose)
    turn = wp.transform_vector(to_fixed, angular) * scene.timestep
    shift = wp.transform_vector(to_fixed, linear) * scene.timestep - wp.cross(turn, position)
    is_sane = wp.length(position) + wp.length(shift) + wp.length(turn) < _SANE  # False for NaN too.
    motion = Motion()
    if is_sane:
        motion = Motion(wp.quat_to_matrix(wp.transform_get_rotation(pose)), position, shift, turn)
    return motion, is_sane


@wp.func
def _is_stale(manifold: Manifold, pair: Pair, motion: Motion, continued: bool) -> bool:
    return not (continued and still_holds(pair.tolerances, manifold.motion, motion, pair.fixed))


@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def spread_search(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    continued: bool,
    scene: ContactScene,
    geometry: Geometry,
    body_pos: wp.array2d[Any],
    body_quat: wp.array2d[Any],
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
    mocap_pos: wp.array2d[Any],
    mocap_quat: wp.array2d[Any],
):
    row = first + stride * wp.tid()
    world = row // GPU_SEARCHERS
    scene.counts[row] = 0
    if not mask[world]:
        return
    motion, is_sane = _held_motion(
        scene, body_pos, body_quat, qpos, qvel, mocap_pos, mocap_quat, world
    )
    pair = geometry.pairs[geometry.pair_of_world[scene.first_env + world]]
    if is_sane and _is_stale(scene.manifolds[world], pair, motion, continued):
        searcher = row % GPU_SEARCHERS
        scene.counts[row] = find_candidates(
            geometry, pair.tolerances, pair, motion, searcher, scene.candidates, row
        )


@cache
def update_kernel(is_spread: bool) -> wp.Kernel:
    """The kernel that places each world's proxies, after `spread_search` or else by itself."""

    @wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
    def update(
        first: int,
        stride: int,
        mask: wp.array[wp.bool],
        continued: bool,
        scene: ContactScene,
        geometry: Geometry,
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
        motion, is_sane = _held_motion(
            scene, body_pos, body_quat, qpos, qvel, mocap_pos, mocap_quat, world
        )
        friction = scene.friction[scene.first_env + world]
        pair = geometry.pairs[geometry.pair_of_world[scene.first_env + world]]
        tolerances = pair.tolerances
        manifold = Manifold()
        if is_sane:
            manifold = scene.manifolds[world]
            if _is_stale(manifold, pair, motion, continued):
                if wp.static(is_spread):
                    row = world * GPU_SEARCHERS
                    found = gather_candidates(tolerances, scene.candidates, scene.counts, row)
                else:
                    row = world
                    found = find_candidates(
                        geometry, tolerances, pair, motion, ALONE, scene.candidates, row
                    )
                candidates = scene.candidates[row]
                count = choose_contacts(
                    tolerances, candidates, found, motion, friction, scene.contacts[world]
                )
                manifold = Manifold(count, motion)
        scene.manifolds[world] = manifold
        place_proxies(
            tolerances, scene.contacts, manifold, motion, friction, geom_pos, scene.spheres, world
        )

    return update
