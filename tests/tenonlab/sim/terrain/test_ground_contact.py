"""Against MuJoCo's own collisions with stairs of real boxes, and against mechanics."""

import copy
import math

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from backends import EVERYWHERE
from scenes import STAIRS, advance, begin_at, build, free_body, one_tile, sensor

everywhere = pytest.mark.parametrize("place", EVERYWHERE)
SHAPES = {
    "sphere": 'size="0.03"',
    "capsule": 'type="capsule" size="0.0175 0.14"',
    "box": 'type="box" size="0.09 0.032 0.01"',
    "cylinder": 'type="cylinder" size="0.08 0.03"',
    "ellipsoid": 'type="ellipsoid" size="0.07 0.04 0.03"',
}
TOUCH = {"touch": sensor("ContactSensor")}


def real_stairs(shape):
    steps = "".join(
        f'<geom type="box" size="{3 - 0.3 * step} {3 - 0.3 * step} {0.12 * (step + 1)}"/>'
        for step in range(7)
    )
    xml = f"<mujoco><worldbody>{steps}{free_body(shape)}</worldbody></mujoco>"
    return mujoco.MjData(mujoco.MjModel.from_xml_string(xml))


def distance_to(data, qpos):
    stairs = data.model
    data.qpos = qpos
    mujoco.mj_kinematics(stairs, data)
    return min(mujoco.mj_geomDistance(stairs, data, step, 7, 1.0, None) for step in range(7))


def brought_to(stairs, distance, random):
    """A random pose over the stairs, moved down and inwards until it is this far from them."""
    qpos = np.array([random.uniform(1.5, 2.6), random.uniform(-2.6, 2.6), 1.2, 0, 0, 0, 0])
    qpos[3:] = Rotation.random(random_state=random).as_quat()
    way = np.array([-random.uniform(0, 0.7), 0, -1])
    for _ in range(25):
        qpos[:3] += 0.8 * way * (distance_to(stairs, qpos) - distance)
    return qpos


def contacts(scene, index):
    model = copy.copy(scene.sim.model)
    model.geom_pos = scene.sim._shares[0].batch.expand("geom_pos")[index]
    data = mujoco.MjData(model)
    data.qpos = scene.sim.qpos[index].numpy()
    mujoco.mj_fwdPosition(model, data)
    return data.contact


@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_sinks_as_deep_as_into_real_boxes_and_touches_nothing_else(shape):
    count = 60
    stairs = real_stairs(SHAPES[shape])
    random = np.random.default_rng(0)
    poses = np.array([brought_to(stairs, wanted, random) for wanted in [-0.003, 0.002] * 30])
    scene = build("cpu", 2 * count, free_body(SHAPES[shape]), terrain=one_tile(STAIRS))
    both_shares = np.tile(poses, (2, 1))
    begin_at(scene, both_shares[:, :3], both_shares[:, 3:])

    true = np.array([min(distance_to(stairs, pose), 0) for pose in poses])
    found = np.array([contacts(scene, index).dist.min(initial=0) for index in range(count)])
    assert np.count_nonzero(true) > 25
    assert found == pytest.approx(true, abs=2e-4 if shape in ("sphere", "capsule") else 3.5e-3)
    assert torch.equal(scene.sim.qacc[:count], scene.sim.qacc[count:])


@everywhere
def test_a_ball_rests_a_millimetre_from_an_edge_and_stops_at_a_wall(place):
    scene = build(place, 3, free_body(SHAPES["sphere"]), terrain=one_tile(STAIRS), components=TOUCH)
    starts = [[1.499, 0.33, 0.75], [1.7, 0.0, 0.63], [1.76, 0.0, 0.63]]
    begin_at(scene, starts, lin=[[0, 0, 0], [-0.5, 0, 0], [-4.0, 0, 0]])
    least_x = torch.full((3,), math.inf)
    for _ in range(40):
        advance(scene)
        least_x = least_x.minimum(scene["robot"].data.root_pos_w[:, 0].cpu())
    assert scene["robot"].data.root_pos_w[0].tolist() == pytest.approx(starts[0], abs=6e-4)
    weight = 9.81 * scene.sim.model.body("robot/thing").mass[0]
    assert scene["touch"].net_forces_w[0, 0].tolist() == pytest.approx([0, 0, weight], abs=1e-3)
    assert least_x[1] == pytest.approx(1.53, abs=0.004)
    assert 1.49 < least_x[2] < 1.53


@everywhere
def test_a_box_holds_on_a_slope_or_slides_as_its_friction_says(place, tmp_path):
    np.save(tmp_path / "ramp.npy", [[2.4, 0.0]] * 2)  # A slope of 0.3.
    ramp = one_tile({"type": "height_map", "file": str(tmp_path / "ramp.npy")})
    angle = math.atan(0.3)
    for friction in (0.5, 0.2):
        robot = {"contacts": {"sole": {"names": "thing", "friction": friction}}}
        scene = build(place, 1, free_body(SHAPES["box"]), robot, terrain=ramp)
        quat = (math.cos(angle / 2), 0, math.sin(angle / 2), 0)
        begin_at(scene, [0, 0.02, 1.2 + 0.01 / math.cos(angle)], quat)
        advance(scene, 50)
        speed = float(scene["robot"].data.root_lin_vel_w.norm())
        expected = max(0, 9.81 * (math.sin(angle) - friction * math.cos(angle)))
        assert speed == pytest.approx(expected, abs=0.04)


def test_a_level_tile_is_the_plane():
    places = []
    for ground in ({"ground": {}}, {"terrain": one_tile({"type": "flat"})}):
        scene = build("cpu", 1, free_body(SHAPES["sphere"]), **ground)
        begin_at(scene, [3.5, 0.1, 0.08], lin=[1.0, 0.3, 0.0])  # It rolls off the tile.
        advance(scene, 50)
        places.append(scene["robot"].data.root_pos_w[0].tolist())
    assert places[0][0] > 4
    assert places[1] == pytest.approx(places[0], abs=2e-3)


@everywhere
@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e30])
def test_an_env_that_has_blown_up_harms_no_other(place, bad):
    scene = build(place, 2, free_body(SHAPES["capsule"]), terrain=one_tile(STAIRS))
    begin_at(scene, [[bad, -bad, -bad], [0, 0, 0.84 + 0.1575]])
    advance(scene, 2)
    assert scene["robot"].data.root_pos_w[1].tolist() == pytest.approx([0, 0, 0.9975], abs=1e-3)
