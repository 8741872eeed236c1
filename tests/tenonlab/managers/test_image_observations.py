"""Groups of images, and the stock terms of a camera."""

import h5py
import pytest
import torch

import tenonlab
from backends import REPEATABLY_ON_WARP, assert_same_steps, graphs_on, sim_overrides
from tenonlab import ConfigError, mdp
from tenonlab.recorder import record
from toy import make_toy
from toy_images import CAMERA, PAINTED, spot

SIGHT = "task.observations.sight"
IDLE = torch.zeros(4, 2)
COLOUR = "task.events.paint={func: tenonlab.mdp.randomize_visual_color, mode: reset, params: %s}"


def test_terms_and_their_history_are_joined_along_the_channels():
    old = f"{SIGHT}.terms.old={{func: toy_images.spot, history_length: 3, scale: [1, 10]}}"
    with make_toy(PAINTED, old) as env:
        assert env.single_observation_space["sight"].shape == (8, 6, 8)
        seen = [spot(env)]
        for _ in range(2):
            obs, *_, extras = env.step(IDLE + 1)
            seen.append(spot(env))
    scaled = [each * torch.tensor([1, 10])[:, None, None] for each in seen]
    assert torch.equal(obs["sight"], torch.cat([seen[-1], *scaled], dim=1))
    assert torch.equal(extras["final_obs"]["sight"], obs["sight"])


def test_each_pixel_has_noise_of_its_own():
    noise = f"{SIGHT}.terms.spot.noise={{type: gaussian, std: 0.1}}"
    with make_toy(PAINTED, noise, f"{SIGHT}.enable_corruption=true") as env:
        errors = env.get_observations()["sight"] - spot(env)
    assert errors.std() == pytest.approx(0.1, rel=0.15) and len(errors.unique()) > 380


def test_the_guard_names_the_term_of_a_bad_pixel():
    with make_toy(PAINTED, f"{SIGHT}.terms.spot.params.nan_at=2", "guard.max_fault_rate=1") as env:
        steps = [env.step(IDLE) for _ in range(3)]
        (fault,) = env.poll_finite_validation()
    assert all(obs["sight"].isfinite().all() for obs, *_ in steps)
    assert steps[2][3].tolist() == [False, True, False, False]
    assert (fault.env, fault.source, fault.index) == (1, f"{SIGHT}.terms.spot", 2 * 8 + 3)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([f"{SIGHT}.terms.pos={{func: tenonlab.mdp.joint_pos}}"], "pos: its shape .* their own"),
        ([f"{SIGHT}.terms.wide={{func: toy_images.spot, params: {{width: 9}}}}"], "their own"),
        ([f"{SIGHT}.terms.spot.func=toy_images.channels_last"], "channels last"),
        ([f"{SIGHT}.terms.spot.scale=[1,2,3]"], "has 2 channels"),
        ([*CAMERA, f"{SIGHT}.terms.depth.params.normalize=false"], "infinitely deep"),
        ([*CAMERA, f"{SIGHT}.terms.depth.params.data_type=distance_to_camera"], "its data_types"),
        ([COLOUR % "{colors: [[1,0,0]]}"], "only a Camera"),
        ([*CAMERA, COLOUR % "{colors: [[255,0,0]]}"], "from 0 to 1"),
    ],
)
def test_mistakes_are_refused_by_cause(overrides, message):
    first = [] if CAMERA[0] in overrides else [PAINTED]
    with pytest.raises(ConfigError, match=message):
        make_toy(*first, *overrides)


def test_image_is_normalised_as_in_isaac_lab():
    with make_toy(*CAMERA) as env:
        output = env.scene["camera"].data.output
        sight = env.get_observations()["sight"].permute(0, 2, 3, 1)
        assert torch.equal(mdp.image(env, normalize=False)[:, 2], output["rgb"][..., 2].float())
    colour = output["rgb"] / 255
    torch.testing.assert_close(sight[..., :3], colour - colour.mean(dim=(1, 2), keepdim=True))
    assert output["depth"].isinf().any() and output["depth"].isfinite().any()
    assert torch.equal(sight[..., 3:], output["depth"].nan_to_num(posinf=0.0))


@pytest.mark.parametrize("colors", ["[[1,0,0],[0,0,1]]", "{g: [0,0]}"])
def test_a_camera_sees_each_envs_colour(colors):
    centred = ("task.reach=0", "task.scene.components.camera.params.focal_length=100")
    with make_toy(*CAMERA, *centred, COLOUR % f"{{colors: {colors}}}", "num_envs=16") as env:
        seen = env.scene["camera"].data.image("rgb")[:, 5, 6].int()
        drawn = env.sim.model_field("geom_rgba")[:, 0]
    assert torch.equal(seen[:, 0] > seen[:, 2], drawn[:, 0] > drawn[:, 2])
    assert 0 < (seen[:, 0] > seen[:, 2]).sum() < 16 and not drawn[:, 1].any()


@pytest.mark.parametrize("place", REPEATABLY_ON_WARP)
def test_a_captured_step_draws_what_a_plain_one_does(place):
    keys = (
        *sim_overrides(place)[1:],
        *CAMERA,
        COLOUR % "{colors: {}}",
        "task.episode_length_s=0.2",
    )
    actions = torch.randn(9, 4, 2, generator=torch.Generator().manual_seed(0))
    with (
        graphs_on(place),
        make_toy(*keys) as captured,
        make_toy(*keys, "sim.capture=physics") as plain,
    ):
        assert_same_steps(captured, plain, actions)


def test_a_recording_holds_images(tmp_path):
    raw = "task.recorders.depth={func: tenonlab.mdp.image, params: {data_type: depth}}"
    with make_toy(*CAMERA, raw) as env, record(env, tmp_path / "a.hdf5"):
        first = env.get_observations()["sight"][0, 3:]
        for _ in range(20):
            env.step(IDLE)
    with h5py.File(tmp_path / "a.hdf5") as file:
        assert file["data/demo_0/images/sight"][0, 3:] == pytest.approx(first)
        depth = file["data/demo_0/depth"]
        assert depth.shape == (20, 1, 10, 12) and depth[0] == pytest.approx(first, abs=0.01)


def test_each_env_shows_its_own_assembly():
    camera = (
        "task.scene.components.camera={func: tenonlab.sim.sensors.Camera, params: {width: 48,"
        " height: 48, body_name: fingertip, data_types: [instance_segmentation],"
        " offset: {pos: [0.12, 0, 0.02], look_at: [0, 0, 0.02], up: [0, 0, -1]}}}"
    )

    def plug_pixels(ids):
        with tenonlab.make("assembly", 2, [f"task.assembly_id={ids}", camera]) as env:
            data = env.scene["camera"].data
            labels = data.labels["instance_segmentation"]
            ids = data.image("instance_segmentation")
            assert (ids == labels.index("socket")).any()
            return (ids == labels.index("plug")).sum(dim=(1, 2, 3))

    mixed = plug_pixels("[round_peg,ring_on_shaft]")
    assert (
        mixed.tolist() == [plug_pixels("round_peg")[0], plug_pixels("ring_on_shaft")[1]]
        and mixed[0] != mixed[1]
    )
