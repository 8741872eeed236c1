import math

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from backends import EVERYWHERE
from scenes import STAIRS, advance, begin_at, build, free_body, one_tile, sensor
from tenonlab import ConfigError
from tenonlab.base.errors import TenonError
from tenonlab.sim.view.opengl import open_context

everywhere = pytest.mark.parametrize("place", EVERYWHERE)
# Each mix of shapes and layers compiles a kernel of its own, so most tests share this scene.
ALL = ["rgb", "depth", "distance_to_camera", "semantic_segmentation", "instance_segmentation"]
CARRIER = free_body('size="0.05"')
THINGS = """<mujoco><default><geom contype="0" conaffinity="0"/></default><worldbody>
  <body name="ball" pos="2 0.4 1.3"><joint name="rise" type="slide"/>
    <geom name="red" size="0.25" rgba="1 0 0 1"/></body>
  <body name="wall" pos="4.1 0 1"><geom type="box" size="0.1 1 0.6" rgba="0 0 1 1"/></body>
  <geom name="hidden" size="0.3" pos="1 0 1" group="3"/>
  <geom name="clear" size="0.3" pos="1 0.2 1" rgba="1 1 1 0"/>
</worldbody></mujoco>"""
BALL = np.array([2, 0.4, 1.3])
FORWARD = {"convention": "world"}


def room(place="cpu", num_envs=2, carrier=CARRIER, **params):
    keys = {"width": 64, "height": 48, "data_types": ALL} | params
    components = {"camera": sensor("Camera", **keys)}
    others = {"things": THINGS}
    return build(place, num_envs, carrier, None, others, 0, ground={}, components=components)


def mask_of(data, kind, label):
    return (data.image(kind)[..., 0] == data.labels[kind].index(label)).cpu().numpy()


def world_points(data, env=0):
    """Each pixel's point, by the published pose and intrinsics alone."""
    height, width = data.image_shape
    u, v = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    to_rays = np.linalg.inv(data.intrinsic_matrices[env].cpu().numpy())
    rays = np.dstack([u, v, np.ones_like(u)]) @ to_rays.T
    depth = data.image("depth")[env].cpu().numpy()
    points = rays * np.where(np.isfinite(depth), depth, np.nan)
    turn = Rotation.from_quat(data.quat_w_ros[env].cpu(), scalar_first=True)
    return points @ turn.as_matrix().T + data.pos_w[env].cpu().numpy()


@everywhere
def test_every_pixel_lies_on_the_shape_that_it_is_labelled_with(place):
    scene = room(place, offset=FORWARD, intrinsics=[50, 60, 28.5, 21])
    tilted = Rotation.from_euler("xyz", [0.3, 0.1, 0.05]).as_quat(scalar_first=True)
    begin_at(scene, [[0, 0, 1], [-0.5, 0.1, 1.2]], tilted)
    data = scene["camera"].data
    for env in range(2):
        points = world_points(data, env)
        ball, wall, ground, nothing = (
            mask_of(data, "instance_segmentation", label)[env]
            for label in ("things/ball", "things/wall", "ground", "background")
        )
        assert min(each.sum() for each in (ball, wall, ground, nothing)) > 30
        assert (ball | wall | ground | nothing).all()
        assert np.linalg.norm(points[ball] - BALL, axis=1) == pytest.approx(0.25, abs=1e-4)
        assert points[wall][:, 0] == pytest.approx(4.0, abs=1e-4)
        assert points[ground][:, 2] == pytest.approx(0.0, abs=1e-3)
        assert np.isnan(points[nothing]).all()
        assert (mask_of(data, "semantic_segmentation", "things")[env] == (ball | wall)).all()

        along_ray = data.output["distance_to_camera"][env, ..., 0].cpu().numpy()
        ranges = np.linalg.norm(points - data.pos_w[env].cpu().numpy(), axis=2)
        assert along_ray[~nothing] == pytest.approx(ranges[~nothing], rel=1e-4)
        rgb = data.output["rgb"][env].cpu().numpy()
        assert (rgb[ball].argmax(axis=1) == 0).all() and (rgb[wall].argmax(axis=1) == 2).all()


def test_a_wall_fills_the_pixels_that_the_focal_length_gives_it():
    scene = room(offset=FORWARD, focal_length=20, horizontal_aperture=32)
    begin_at(scene, [3.0 - 1, 0, 1])  # 2 m away, at 40 pixels a metre: 40 by 24 pixels.
    data = scene["camera"].data
    assert data.intrinsic_matrices[1].tolist() == [[40, 0, 32], [0, 40, 24], [0, 0, 1]]
    expected = np.zeros((48, 64), bool)
    expected[12:36, 12:52] = True
    assert (mask_of(data, "instance_segmentation", "things/wall")[0] == expected).all()
    assert data.image("depth")[0, 12:36, 12:52] == pytest.approx(2.0, abs=1e-5)
    assert torch.equal(data.output["distance_to_image_plane"], data.image("depth"))
    kinds = {name: (each.dtype, each.shape[3]) for name, each in data.output.items()}
    assert kinds["rgb"] == (torch.uint8, 3) and kinds["semantic_segmentation"] == (torch.int32, 1)


@pytest.mark.parametrize(
    "keys",
    [
        {"offset": {"rot": [0.5, -0.5, 0.5, -0.5]}},
        {"offset": {"rot": [0.5, 0.5, -0.5, -0.5], "convention": "opengl"}},
        {"offset": {"look_at": [3, 0, 0]}},
        {"asset_name": "world", "offset": {"pos": [0, 0, 1], "look_at": [1, 0, 1]}},
    ],
)
def test_each_way_to_aim_it_gives_the_same_image(keys):
    reference = room(offset=FORWARD)["camera"].data
    data = room(**keys)["camera"].data
    rows, columns = mask_of(data, "instance_segmentation", "things/ball")[0].nonzero()
    assert rows.max() < 24 and columns.max() < 32  # It is above the axis, and to the left.
    torch.testing.assert_close(data.image("depth"), reference.image("depth"), rtol=1e-3, atol=0)
    assert data.quat_w_world.abs()[0].tolist() == pytest.approx([1, 0, 0, 0], abs=1e-6)


def opengl_depth(model, camera_name, width, height):
    try:
        gl = open_context(width, height)
    except TenonError as error:
        pytest.skip(str(error))
    model.vis.quality.offsamples = 0
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    camera = mujoco.MjvCamera()
    camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
    camera.fixedcamid = model.camera(camera_name).id
    drawing = mujoco.MjvScene(model, 100)
    everything = mujoco.mjtCatBit.mjCAT_ALL
    mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, everything, drawing)
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    viewport = mujoco.MjrRect(0, 0, width, height)
    mujoco.mjr_render(viewport, drawing, context)
    buffer = np.empty((height, width), np.float32)
    mujoco.mjr_readPixels(None, buffer, viewport, context)
    context.free()
    gl.free()
    near, far = np.multiply([model.vis.map.znear, model.vis.map.zfar], model.stat.extent)
    return near / (1 - buffer[::-1] * (1 - near / far))


@pytest.mark.parametrize(
    "lens",
    [
        'fovy="50"',
        'resolution="64 48" sensorsize="0.04 0.03" focal="0.03 0.035" principal="0.004 -0.003"',
    ],
)
def test_a_files_camera_sees_what_opengl_draws(lens):
    camera = f'<camera name="eye" pos="0.1 0 0.1" xyaxes="0.1 -1 0 0 0.2 1" {lens}/>'
    scene = room(carrier=free_body('size="0.05"', camera), camera_name="eye")
    model = scene.sim.model
    theirs = opengl_depth(model, "robot/eye", 64, 48)
    ours = scene["camera"].data.image("depth")[0, ..., 0].numpy()
    near = ours < 5
    assert near.mean() > 0.2
    assert np.mean(np.abs(ours - theirs)[near] < 0.01) > 0.99


@everywhere
def test_a_reset_draws_its_own_envs_and_a_late_image_is_an_old_one(place):
    scene = room(place, 3, offset=FORWARD, delay=[2, 2])
    data = scene["camera"].data

    def to_wall():
        return data.image("depth")[:, 24, 40, 0].tolist()

    begin_at(scene, [0, 0, 1], lin=[10, 0, 0])  # 0.2 m a step
    advance(scene, 3)
    assert to_wall() == pytest.approx([3.8] * 3, abs=1e-4)
    begin_at(scene, [1.5, 0, 1], mask=torch.tensor([False, False, True], device=scene.sim.device))
    assert to_wall() == pytest.approx([3.8, 3.8, 2.5], abs=1e-4)
    assert data.pos_w[:, 0].tolist() == pytest.approx([0.2, 0.2, 1.5], abs=1e-4)


def test_threads_share_the_envs_and_each_env_has_its_own_shapes():
    scene = room(num_envs=24, offset=FORWARD)
    assert len(scene["camera"]._renderers) == 2
    radii = torch.linspace(0.1, 0.3, 24)
    scene.sim.model_field("geom_size")[:, scene.sim.model.geom("things/red").id, 0] = radii
    scene["things"].data.joint_pos[:, 0] = -radii
    advance(scene)
    data = scene["camera"].data
    for env, radius in enumerate(radii.tolist()):
        points = world_points(data, env)[mask_of(data, "instance_segmentation", "things/ball")[env]]
        distances = np.linalg.norm(points - BALL + [0, 0, radius], axis=1)
        assert len(points) > 10 and distances == pytest.approx(radius, abs=1e-4)


@pytest.mark.parametrize(("behaviour", "miss"), [("none", math.inf), ("max", 3.0), ("zero", 0.0)])
def test_the_clipping_range_and_noise(behaviour, miss):
    keys = {"offset": FORWARD, "clipping_range": [1.9, 3.0], "data_types": ["depth"]}
    clean = room(depth_clipping_behavior=behaviour, **keys)["camera"].data.image("depth")
    hits = clean != miss
    assert clean[0, 24, 40] == miss and 1.9 <= clean[hits].min() < clean[hits].max() < 3.0
    noisy = room(depth_clipping_behavior=behaviour, noise=0.01, **keys)["camera"].data
    assert (noisy.image("depth")[~hits] == miss).all()
    assert (noisy.image("depth") - clean)[hits].std() == pytest.approx(0.01, rel=0.15)


def test_it_sees_all_of_a_terrain_and_is_fixed_by_each_envs_origin():
    terrain = one_tile(STAIRS, num_cols=2)
    above = {"pos": [1, 0, 9], "look_at": [2, 1, 0]}
    keys = {"asset_name": "world", "offset": above, "focal_length": 8, "data_types": ALL}
    camera = sensor("Camera", width=64, height=48, **keys)
    scene = build("cpu", 2, CARRIER, terrain=terrain, components={"camera": camera})
    data = scene["camera"].data
    assert data.pos_w - scene.env_origins == pytest.approx(torch.tensor([[1, 0, 9]] * 2))
    ground = mask_of(data, "semantic_segmentation", "ground")[1]
    assert ground.mean() > 0.99
    points = torch.tensor(world_points(data, 1)[ground], dtype=torch.float32)
    near = scene.ground_near(points, 0.002)  # A point on a riser lies between two treads.
    assert (near.amin(1) - 0.002 <= points[:, 2]).all() and (
        points[:, 2] <= near.amax(1) + 0.002
    ).all()
    assert points[:, 2].max() > 0.8 and points[:, :2].abs().max() > 15


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"width": 0}, "1 to 2,097,152 pixels"),
        ({"width": 10**6}, "1 to 2,097,152 pixels"),
        ({"data_types": []}, "data_types is empty"),
        ({"data_types": ["normals"]}, "'normals' is not allowed"),
        ({"clipping_range": [0, 1]}, "above 0"),
        ({"focal_length": -1}, "finite and above 0"),
        ({"intrinsics": [0, 1, 1, 1]}, r"\[fx, fy, cx, cy\]"),
        ({"intrinsics": [9, 9, 1, 1], "focal_length": 3}, "focal_length has no effect"),
        ({"camera_name": "eye", "offset": {}}, "offset has no effect"),
        ({"intrinsics": [600, 600, 320, 240]}, "outside an image of 64 by 48"),
        ({"offset": {"look_at": [1, 0, 0], "convention": "world"}}, "both aim"),
        ({"camera_name": "eye"}, "has no camera 'eye'"),
        ({"asset_name": "world", "body_name": "thing"}, "body_name has no effect"),
        ({"asset_name": "wrld"}, "Did you mean 'world'"),
        ({"data_types": ["rgb"], "noise": 0.1}, "that of depth"),
        ({"offset": {"look_at": [0, 0, -1]}}, "offset.up: lies along"),
        ({"offset": {"look_at": [0, 0, 0]}}, "where the camera is"),
        ({"offset": {"look_at": [1, 0, 0], "rot": [0, 1, 0, 0]}}, "both aim"),
        ({"offset": {"up": [1, 0, 0]}}, "without look_at"),
        ({"update_period": 0.1}, "every control step"),
    ],
)
def test_mistakes_are_refused_by_cause(keys, message):
    with pytest.raises(ConfigError, match=message):
        room(**keys)
