import math

import mujoco
import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation

from backends import EVERYWHERE
from scenes import STAIRS, advance, begin_at, build, free_body, one_tile, sensor
from tenonlab import ConfigError
from tenonlab.sim.terrain.visuals import triangles

everywhere = pytest.mark.parametrize("place", EVERYWHERE)
CARRIER = free_body('size="0.05"')
GRID = {"size": [1.6, 1.0], "resolution": 0.1}
ALL_ROUND = {"horizontal_res": 9, "channels": 15, "vertical_fov_range": [-84, 84]}
PITCHED_DOWN = (math.sqrt(0.5), 0, math.sqrt(0.5), 0)
THINGS = """<mujoco>
  <default><geom contype="0" conaffinity="0"/></default>
  <asset>
    <mesh name="wedge" vertex="0 0 0  0.8 0 0  0 0.8 0  0 0 0.8"/>
    <hfield name="hill" nrow="2" ncol="3" size="0.6 0.5 0.4 0.1" elevation="0 1 0.2 0.5 0.3 0"/>
  </asset>
  <worldbody>
    <geom type="hfield" hfield="hill" pos="0 0 -1.5"/>
    <body name="cluster"><joint name="turn"/>
      <geom size="0.4" pos="1 0 0"/>
      <geom type="capsule" size="0.2 0.4" pos="0.5 1 0" euler="30 40 0"/>
      <geom type="cylinder" size="0.3 0.2" pos="-0.6 0.9 0.1" euler="60 10 0"/>
      <geom type="box" size="0.2 0.3 0.4" pos="-1.1 0 0" euler="10 20 30"/>
      <geom type="ellipsoid" size="0.4 0.2 0.3" pos="-0.5 -1 0" euler="0 50 20"/>
      <geom type="mesh" mesh="wedge" pos="0.4 -1.3 -0.2"/>
    </body>
  </worldbody></mujoco>"""


def rays_of(data):
    starts = data._in_world(data._starts[None])
    return starts.cpu().numpy(), (
        data._in_world((data._starts + data._directions)[None]) - starts
    ).cpu().numpy()


@everywhere
def test_both_height_scans_read_the_stairs_from_the_first_step(place):
    components = {
        "fast": sensor("HeightScanner"),
        "cast": sensor("RayCaster", grid=GRID, offset={"pos": [0, 0, 20]}, ray_alignment="yaw"),
    }
    scene = build(place, 2, CARRIER, terrain=one_tile(STAIRS), components=components, gravity=0)
    # Below the steps that it faces, and rolled, which a scan ignores.
    facing_back = Rotation.from_euler("xz", [0.4, math.pi]).as_quat(scalar_first=True)
    begin_at(scene, [2.25, 0.0, 0.5], facing_back)
    x = 2.25 - np.tile(np.linspace(-0.8, 0.8, 17), 11)
    y = -np.linspace(-0.5, 0.5, 11).repeat(17)
    expected = np.column_stack([x, y, 0.12 * np.ceil((3 - x) / 0.3)])
    for _ in range(2):
        for name in components:
            assert scene[name].data.ray_hits_w[1].cpu() == pytest.approx(expected, abs=1e-4)
            assert scene[name].data.pos_w[1].tolist() == pytest.approx([2.25, 0, 0.5])
        advance(scene)


@everywhere
def test_a_pinhole_over_the_plane_has_its_intrinsics(place):
    pinhole = {"width": 4, "height": 2, "focal_length": 10, "horizontal_aperture": 20}
    camera = sensor("RayCaster", pinhole=pinhole, offset={"rot": PITCHED_DOWN})
    scene = build(place, 1, CARRIER, ground={}, components={"camera": camera})
    begin_at(scene, [0, 0, 2.0])
    expected = [[x, y, 0] for x in (0.5, -0.5) for y in (1.5, 0.5, -0.5, -1.5)]
    assert scene["camera"].data.ray_hits_w[0].cpu() == pytest.approx(np.array(expected), abs=1e-5)


@everywhere
def test_rays_meet_moving_shapes_where_mujoco_s_do(place):
    components = {"lidar": sensor("RayCaster", ring=ALL_ROUND, max_distance=5.0)}
    scene = build(place, 1, CARRIER, others={"things": THINGS}, components=components, gravity=0)
    begin_at(scene, [0.05, 0.02, 0.1], Rotation.random(random_state=1).as_quat())
    scene["things"].data.joint_vel[:] = 10.0
    advance(scene, 2)

    model = scene.sim.model
    data = mujoco.MjData(model)
    data.qpos = scene.sim.qpos[0].cpu().numpy()
    mujoco.mj_kinematics(model, data)
    carrier = model.body("robot/thing").id
    geom = np.zeros(1, np.int32)
    expected = []
    hit = set()
    for start, direction in zip(
        *(each[0].astype(float) for each in rays_of(scene["lidar"].data)), strict=True
    ):
        expected.append(mujoco.mj_ray(model, data, start, direction, None, True, carrier, geom))
        hit.add(int(geom[0]))
    expected = np.array(expected)
    found = scene["lidar"].data
    assert len(hit) == 8, "each of the seven shapes, and a miss"
    assert found.is_hit[0].tolist() == (expected >= 0).tolist()
    assert found.distances[0].cpu() == pytest.approx(np.where(expected < 0, 5, expected), abs=1e-3)


def test_rays_meet_the_terrain_where_they_meet_the_triangles_that_are_drawn():
    kinds = {
        "pit": STAIRS | {"type": "pyramid_stairs_inv", "border_width": 0.0, "platform_width": 1.0},
        "waves": {"type": "wave", "amplitude_range": [0.4, 0.4], "num_waves": 2},
    }
    terrain = one_tile(None, sub_terrains=kinds, num_cols=2, size=[3, 3])
    components = {
        "lidar": sensor("RayCaster", ring=ALL_ROUND | {"horizontal_res": 30}, max_distance=3.0)
    }
    scene = build("cpu", 8, CARRIER, terrain=terrain, components=components)
    places = torch.tensor(np.random.default_rng(0).uniform([-2.2, -3.6, 0], [2.2, 3.6, 0], (8, 3)))
    places[:, 2] = scene.ground_height(places.float()) + torch.linspace(0.05, 0.8, 8)
    begin_at(scene, places, Rotation.random(8, random_state=0).as_quat())

    faces = np.concatenate(triangles(scene.terrain._layout, np.zeros(2), 7.0))
    mesh = trimesh.Trimesh(faces.reshape(-1, 3), np.arange(3 * len(faces)).reshape(-1, 3))
    starts, directions = (each.reshape(-1, 3) for each in rays_of(scene["lidar"].data))
    points, rays, hit_faces = mesh.ray.intersects_location(starts, directions, multiple_hits=False)
    expected = np.full(len(starts), 3.0)
    expected[rays] = np.linalg.norm(points - starts[rays], axis=1).clip(max=3.0)
    assert 0.3 < (expected < 3).mean() < 0.7
    assert scene["lidar"].data.distances.flatten() == pytest.approx(expected, abs=1e-3)
    assert (np.einsum("ij,ij->i", mesh.face_normals[hit_faces], directions[rays]) < 0).all()


def test_a_miss_is_far_and_stays_so_under_noise_and_a_start_inside_is_at_zero():
    ring = {"horizontal_res": 360, "channels": 2, "vertical_fov_range": [-90, 90]}
    lidar = sensor("RayCaster", ring=ring, max_distance=4.0, noise=0.02)
    scene = build("cpu", 2000, CARRIER, ground={}, components={"lidar": lidar})
    begin_at(scene, [0, 0, 1.0])
    down, up = scene["lidar"].data.distances.T
    assert (float(down.mean()), float(down.std())) == pytest.approx((1.0, 0.02), abs=0.002)
    assert up.unique().tolist() == [4.0]
    assert scene["lidar"].data.is_hit.float().mean(0).tolist() == [1, 0]
    begin_at(scene, [0, 0, -0.5])
    assert scene["lidar"].data.distances.max() < 0.1


def test_the_robot_is_seen_only_when_named_and_never_the_sensor_s_own_link():
    leg = '<body pos="0 0 -0.5"><joint/><geom size="0.1"/></body>'
    down = {"size": [0, 0], "resolution": 1}
    components = {
        "blind": sensor("RayCaster", grid=down),
        "seeing": sensor("RayCaster", grid=down, targets=["ground", "robot"]),
    }
    scene = build("cpu", 1, free_body('size="0.05"', leg), ground={}, components=components)
    assert [float(scene[name].data.distances) for name in components] == pytest.approx([1.0, 0.4])


@pytest.mark.parametrize(
    ("component", "message"),
    [
        (sensor("RayCaster"), "one of grid, ring and pinhole"),
        (sensor("RayCaster", grid=GRID), "can hit nothing"),
        (sensor("RayCaster", grid=GRID, targets=["robto"]), "Did you mean 'robot'"),
        (sensor("RayCaster", grid=GRID, body_name="thin"), "Did you mean 'thing'"),
        (sensor("RayCaster", grid=GRID, offset={"rot": [0, 0, 0, 90]}), "unit quaternion"),
        (sensor("RayCaster", pinhole={"width": 10**5, "height": 10**5}), "the limit is"),
        (sensor("RayCaster", ring={"horizontal_res": 1, "channels": 16}), "two that differ"),
        (sensor("HeightScanner"), "no ground to scan"),
        (sensor("HeightScanner", resolution=0), "resolution: must be above 0"),
        (sensor("HeightScanner", delay=[0, 1000]), "delay must be"),
    ],
)
def test_a_mistake_is_refused_under_the_sensor_s_key(component, message):
    with pytest.raises(ConfigError, match=f"components.eye.*{message}"):
        build("cpu", 1, CARRIER, components={"eye": component})
