"""Contact between parts, against what statics and the meshes' own triangles say."""

import itertools
from functools import partial

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from backends import ON_WARP, sim_cfg
from benchmarks.penetration import Audit
from contact_rig import MM, Keeping, Rig, new_spec, pair_of, peg, slab, stepped_tube, tube
from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import wp
from tenonlab.sim.backend import create_backend
from tenonlab.sim.contact import ContactCfg, PartContact
from tenonlab.sim.contact.field import Grid
from tenonlab.sim.contact.manifold import still_holds
from tenonlab.sim.contact.motion import Motion
from tenonlab.sim.contact.tolerances import Tolerances, pack_tolerances

CENTRED, ASIDE = [0.0, 0.0, 8.0], [2.4, 1.8, 8.0]


@pytest.fixture(params=[PartContact, Keeping], ids=["searching", "keeping"])
def new_rig(request):
    return partial(Rig, kind=request.param)


def deepest(rig, held, fixed):
    return Audit(held, fixed).deepest(np.concatenate(rig.poses), floor=0.1 * MM)


def test_a_centred_plug_goes_in_and_one_too_wide_or_off_centre_stops_on_the_rim(new_rig):
    pairs = [pair_of(peg(), tube()), pair_of(peg(4.9), tube())]
    rig = new_rig(pairs, [CENTRED, CENTRED, ASIDE]).arrive_and_push()
    assert rig.position[0, 2] < -10
    np.testing.assert_allclose(rig.position[1:, 2], 0.0, atol=0.1)
    assert np.array(rig.poses)[:, 1:, 2].min() > -0.1 * MM
    np.testing.assert_allclose(rig.wrenches[-1][1:, 2], 40.0, atol=0.5)


@pytest.mark.parametrize("gap", [0.1, 0.4])
def test_a_plug_that_passes_close_by_at_speed_feels_nothing(new_rig, gap):
    rig = new_rig(
        [pair_of(peg(4.4 - gap), tube())], [[0.0, 0.0, 8.0 + 0.3 * start] for start in range(4)]
    )
    rig.run(30, down=18.0)
    assert rig.position[:, 2].max() < -10
    assert np.abs(rig.wrenches).max() < 0.01


def test_a_plug_gliding_down_a_wall_stops_on_a_narrow_ledge(new_rig):
    stepped = stepped_tube()
    rig = new_rig(
        [pair_of(peg(), stepped)], [[0.0, 0.0, 4.0 + 0.25 * start] for start in range(5)]
    ).arrive_and_push()
    np.testing.assert_allclose(rig.position[:, 2], -7.0, atol=0.1)
    assert deepest(rig, peg(), stepped) < 0.3 * MM


def test_thin_walls_that_cross_do_not_cut_through_each_other(new_rig):
    held, fixed = slab(12, 0.4, 8).apply_translation([0, 0, 8 * MM]), slab(0.4, 12, 8)
    starts = np.random.default_rng(0).uniform([-3, -3, 6], [3, 3, 8], (6, 3)).tolist()
    rig = new_rig([pair_of(held, fixed)], starts).arrive_and_push()
    assert np.array(rig.poses)[..., 2].min() > -0.3 * MM


def test_random_pushes_and_turns_do_not_penetrate(new_rig):
    held, fixed = peg(), tube(4.4, 5.0)
    rig = new_rig([pair_of(held, fixed)], [[0.0, 0.0, height] for height in (-6.0, -2.0, 1.0, 3.0)])
    rig.jostle(25)
    assert (np.abs(rig.wrenches)[..., :3].max(axis=2) > 1).mean() > 0.1
    assert deepest(rig, held, fixed) < 0.3 * MM


@pytest.mark.parametrize(
    ("friction", "speed"), [(0.5, 0.015), (0.5, 0.05), (0.2, 0.03), (1.0, 0.03), (0.0, 0.03)]
)
def test_sliding_is_smooth_and_has_the_friction_that_was_set(new_rig, friction, speed):
    rig = new_rig([pair_of(peg(), slab(70, 50, 3))], [[-20.0, -10.0, 0.1]], friction).run(
        20, down=10.0
    )
    heading = np.array([0.8, 0.6, 0.0])
    rig.target += torch.tensor(heading * friction * 0.01)
    rig.run(90, (speed * heading).tolist(), down=10.0)
    forces, heights = np.array(rig.wrenches)[-30:, 0, :3], np.array(rig.poses)[-30:, 0, 2]
    np.testing.assert_allclose(forces.mean(axis=0), [0, 0, 10] - 10 * friction * heading, atol=0.3)
    assert forces.std(axis=0).max() < 0.5
    assert np.abs(heights).max() < 0.05 * MM


def test_friction_holds_a_part_that_is_pushed_too_gently_to_slide(new_rig):
    rig = new_rig([pair_of(peg(), slab(70, 50, 3))], [[0.0, 0.0, 0.1]] * 3).run(20, down=20.0)
    rig.target[:, :2] += torch.tensor([[6.0, 0.0], [-4.0, 4.0], [0.0, -14.0]]) * MM
    moved = np.linalg.norm(rig.run(60, down=20.0).position[:, :2], axis=1)
    assert moved[:2].max() < 0.6
    # At a crawl, friction is up to a tenth low; and every contact creeps.
    assert 14 - 10 <= moved[2] < 14 - 9 + 0.6


def test_the_torque_tells_where_the_part_rests(new_rig):
    post = slab(1, 1, 5)
    rig = new_rig([pair_of(peg(), post)], [[3.0, 0.0, 1.0], [0.0, -3.0, 1.0]]).run(80, down=10.0)
    force, torque = np.split(rig.wrenches[-1], 2, axis=1)
    np.testing.assert_allclose(
        np.cross(force, torque)[:, :2] / 100 / MM, [[-3, 0], [0, 3]], atol=0.6
    )


def test_the_grippers_boxes_collide_by_their_faces_and_by_their_corners(new_rig):
    upright, on_a_corner = [1, 0, 0, 0], [0.888, 0.325, 0.325, 0.0]
    wide, small = (
        np.r_[0, 0, 0.015, upright, 0.03, 0.03, 0.003],
        np.r_[0.008, 0, 0.01, on_a_corner, [0.002] * 3],
    )
    rig = new_rig([pair_of(peg(), tube(), box) for box in (wide, small)], [CENTRED] * 2).run(
        80, down=5.0
    )
    np.testing.assert_allclose(rig.position[:, 2], [-12.0, 2 * 3**0.5 - 10], atol=0.15)


def test_contacts_are_kept_only_while_no_point_strays_a_tenth_of_a_millimetre():
    grid = Grid()
    grid.origin, grid.last, grid.cell = wp.vec3(-0.01), wp.vec3(20.0), 0.001
    generator, count = np.random.default_rng(0), 400
    sizes = 10 ** generator.uniform(-1.5, 0.3, (4, count, 1))
    moved, turned, shift, turn = (
        generator.normal(size=(4, count, 3)) * sizes * np.c_[[5e-5, 3e-3, 5e-5, 3e-3]][:, None]
    )
    turned[0], moved[0] = [0.0, 0.0, np.pi], 0.0
    rotations = Rotation.from_rotvec(turned).as_matrix()
    motions = [
        wp.array(rotations, wp.mat33),
        *(wp.array(vectors, wp.vec3) for vectors in (moved, shift, turn)),
    ]
    holds = wp.zeros(count, dtype=bool)
    wp.launch(_holds, count, [pack_tolerances(ContactCfg()), grid, *motions, holds])

    corners = 0.01 * np.array(list(itertools.product([-1, 1], repeat=3)))
    starts = corners @ rotations.transpose(0, 2, 1) + moved[:, None]
    ends = starts + shift[:, None] + np.cross(turn[:, None], starts)
    strays = np.linalg.norm(np.hstack([starts - corners, ends - corners]), axis=2).max(axis=1)
    assert 0.07 * MM < strays[holds.numpy()].max() < 0.101 * MM
    assert strays[~holds.numpy()].min() > 0.04 * MM


@wp.kernel(enable_backward=False)
def _holds(
    tolerances: Tolerances,
    grid: Grid,
    rotation: wp.array[wp.mat33],
    position: wp.array[wp.vec3],
    shift: wp.array[wp.vec3],
    turn: wp.array[wp.vec3],
    out: wp.array[bool],
):
    i = wp.tid()
    at_rest = Motion(wp.identity(3, float), wp.vec3(), wp.vec3(), wp.vec3())
    now = Motion(rotation[i], position[i], shift[i], turn[i])
    out[i] = still_holds(tolerances, at_rest, now, grid)


def test_the_result_depends_on_neither_the_threads_nor_the_other_worlds():
    pairs, starts = [pair_of(peg(), tube())], [ASIDE, [0.3, 0.2, 2.0], [-1.0, 0.0, 3.0]]
    one, three, alone = (
        np.array(Rig(pairs, own, threads=threads).run(40, (0.02, 0.0, 0.0), down=10.0).poses)
        for own, threads in ((starts, 1), (starts, 3), (starts[1:2], 1))
    )
    np.testing.assert_array_equal(one, three)
    np.testing.assert_array_equal(one[:, 1], alone[:, 0])


def test_a_run_goes_on_exactly_from_a_saved_state():
    first, second = (Rig([pair_of(peg(), tube())], [start]) for start in (ASIDE, CENTRED))
    second.sim.load_state_dict(first.run(25, (0.01, 0.0, 0.0), down=10.0).sim.state_dict())
    for rig in (first, second):
        rig.sim.step(8)  # Its first substep must not use the contacts that either rig has kept.
    np.testing.assert_array_equal(
        *(rig.run(10, (0.01, 0.0, 0.0)).poses[-10:] for rig in (first, second))
    )


@pytest.mark.parametrize("field", ["qpos", "qvel", "mocap_pos", "mocap_quat"])
def test_a_blown_up_world_harms_no_other(field, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The engine may write a log.
    values = [np.nan, np.inf, -1e30, 1e7, 500.0]
    clean, rig = (
        Rig([pair_of(peg(), tube())], [[2.0, 0.0, 0.0]] * 6).run(5, down=10.0) for _ in range(2)
    )
    for world, value in enumerate(values):
        getattr(rig.sim, field)[world] = value
    np.testing.assert_array_equal(*(each.run(3).poses[-1][-1] for each in (clean, rig)))


@pytest.mark.parametrize("place", ON_WARP)
def test_both_engines_give_the_same_verdicts(place):
    pairs = [pair_of(peg(), tube()), pair_of(peg(4.9), tube())]
    ours, theirs = (
        Rig(pairs, [CENTRED, CENTRED, ASIDE], place=each).arrive_and_push()
        for each in ("cpu", place)
    )
    np.testing.assert_allclose(theirs.position, ours.position, atol=0.1)
    np.testing.assert_allclose(theirs.wrenches[-1][:, :3], ours.wrenches[-1][:, :3], atol=1.0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"held_body": "hand"}, "'hand', which the scene lacks"),
        ({"fixed_body": "held"}, "must be a mocap body"),
        ({"pair_of_world": np.array([0, 1])}, "indices into the 1 pairs"),
        ({"friction": -0.1}, "from 0 upwards"),
    ],
)
def test_wrong_arguments_are_refused(change, message):
    given = {
        "held_body": "held",
        "fixed_body": "fixed",
        "pair_of_world": np.zeros(2, int),
        "friction": 0.5,
    }
    with pytest.raises(ConfigError, match=message):
        PartContact(new_spec(), pairs=[pair_of(peg(), tube())], **given | change)


def test_another_integrator_is_refused():
    spec = new_spec()
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    contact = PartContact(spec, "held", "fixed", [pair_of(peg(), tube())], np.zeros(1, int), 0.5)
    with pytest.raises(ConfigError, match="discrete"):
        create_backend(spec.compile(), 1, sim_cfg("cpu"), [contact])
