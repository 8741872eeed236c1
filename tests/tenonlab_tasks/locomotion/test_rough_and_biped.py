import math

import pytest
import torch

import tenonlab
from policies import make_actor
from quadruped import everyone, make_quadruped, place
from tenonlab import ConfigError, mdp
from tenonlab.config.compose import compose
from tenonlab.mdp.mirror import Mirror
from tenonlab_rl.evaluation import evaluation_config
from tenonlab_rl.export import export_policy
from tenonlab_tasks.locomotion import GaitLift, GaitSupport, crossed
from tenonlab_tasks.locomotion.gait_prior import _alternating

SMALL = ["task.terrains.training.num_rows=3", "task.terrains.training.max_init_terrain_level=1"]
FEET = mdp.SceneEntityCfg(body_names=".*_FOOT")
NOISELESS = "task.observations.policy.enable_corruption=false"


@pytest.fixture(scope="module")
def rough():
    with tenonlab.make("velocity_rough", 20, [*SMALL, NOISELESS]) as env:
        yield env


def test_the_rough_walker_has_real_motors_and_starts_above_its_ground(rough):
    rough.reset()
    data = rough.scene["robot"].data
    assert (data.root_pos_w - rough.scene.env_origins)[:, :2].abs().max() <= 0.5
    assert (data.root_pos_w[:, 2] - rough.scene.ground_height(data.root_pos_w)).min() > 0.599
    fastest = 0
    for action in 2 * torch.randn(20, 20, 12, generator=torch.Generator().manual_seed(0)):
        rough.step(action)
        fastest = max(fastest, float(data.joint_vel.abs().max()))
    assert fastest == 7.5


def test_a_walker_that_crosses_goes_up_and_a_checkpoint_goes_on_exactly(rough):
    rough.reset()
    terrain = rough.scene.terrain
    terrain.terrain_levels[:] = 1
    rough.reset()
    far = torch.arange(20) < 10
    rough.sim.qpos[far, :3] += torch.tensor([4.6, 0.0, 3.0])
    rough.command_manager.get_command("base_velocity")[:] = 0.5
    rough.episode_length_buf[:] = rough.max_episode_length - 1
    rough.scene.forward(everyone(rough))
    assert torch.equal(crossed(rough, 4.0), far)
    rough.step(torch.zeros(20, 12))
    assert terrain.terrain_levels.tolist() == [2] * 10 + [0] * 10
    assert rough.scene.env_origins[:, 0].tolist() == [8] * 10 + [-8] * 10

    rough.episode_length_buf[:5] = rough.max_episode_length - 3
    saved = rough.state_dict()
    with tenonlab.make("velocity_rough", 20, [*SMALL, NOISELESS]) as resumed:
        resumed.load_state_dict(saved)
        for action in torch.randn(15, 20, 12, generator=torch.Generator().manual_seed(0)):
            assert torch.equal(rough.step(action)[0]["policy"], resumed.step(action)[0]["policy"])


def test_the_scan_s_mirror_image_is_the_scan_from_the_mirrored_pose(rough):
    rough.reset()
    scans = []
    for side in (1, -1):  # The first column is of stairs, which are symmetric.
        pos = rough.scene.env_origins[0] + torch.tensor([1.42, side * 0.93, 0.6])
        place(rough, pos.tolist(), (math.cos(0.3), 0, 0, side * math.sin(0.3)))
        scans.append(rough.observation_manager.peek()["policy"][0].double().numpy())
    image = scans[0] @ Mirror(rough, "left_right").observations("policy")
    assert abs(scans[0][50:] - scans[1][50:]).max() > 0.05
    assert image[50:] == pytest.approx(scans[1][50:], abs=1e-5)


def test_it_is_evaluated_on_four_kinds_of_fresh_tiles_in_equal_shares():
    config, _ = evaluation_config(compose(["task=velocity_rough"]))
    tiles = []
    for seed in (1, 2):
        with tenonlab.make(config, 16, [f"seed={seed}"]) as env:
            terrain = env.scene.terrain
            kinds = [terrain.kinds[column][:8] for column in terrain.terrain_types.tolist()]
            assert (
                kinds
                == ["stairs_d"] * 4
                + ["stairs_u"] * 4
                + ["boxes"] * 4
                + ["slope_do"] * 2
                + ["slope_up"] * 2
            )
            assert env.scene.env_origins[[0, 4, 8], 2].tolist() == pytest.approx([0.84, -0.84, 0.1])
            forward, *others = env.command_manager.get_command("base_velocity").T
            assert 0.5 <= forward.min() <= forward.max() <= 1 and not any(map(torch.any, others))
            tiles.append(env.scene.ground_height(env.scene.env_origins[8:12] + 2.0))
    assert not torch.equal(*tiles)


def test_a_policy_brings_its_scanner_to_another_task_and_sees_it_at_its_own_rate(rough, tmp_path):
    export_policy(make_actor(rough), rough, ["policy"], tmp_path)
    keys = [f"task.policy_path='{tmp_path}'", "robot=anymal_c_real"]
    with tenonlab.make("navigation", 2, keys) as env:
        inner = env.action_manager.get_term("pre_trained_policy_action")
        run_policy = inner._run_policy
        errors = []

        def checked():
            run_policy()
            height = env.scene["robot"].data.root_pos_w[:, 2:]
            scan = inner.observations.value[:, 50:] / 2.5  # the task's scale
            errors.append(float((scan - (height - 0.5)).abs().max()))

        inner._run_policy = checked
        env.step(torch.zeros(2, 3))
        assert len(errors) == 10 and max(errors) < 1e-6

    other = "{func: tenonlab.sim.sensors.HeightScanner, params: {size: [1.0, 1.6]}}"
    with pytest.raises(ConfigError, match="the sensor 'height_scanner' had size"):
        tenonlab.make("navigation", 2, [*keys, f"task.scene.components.height_scanner={other}"])
    with pytest.warns(UserWarning, match="other servos.*velocity_limit=7.5"):
        tenonlab.make("navigation", 2, keys[:1]).close()


@pytest.mark.parametrize(
    ("places", "phases"),
    [
        ([(0, 1), (0, -1)], [0, 0.5]),
        ([(1, 1), (1, -1), (-1, 1), (-1, -1)], [0, 0.5, 0.5, 0]),
        ([(-1, -1), (0, -1.2), (1, -1), (1, 1), (0, 1.2), (-1, 1)], [0.5, 0, 0.5, 0, 0.5, 0]),
    ],
)
def test_two_feet_walk_four_trot_and_six_go_as_tripods(places, phases):
    assert _alternating(torch.tensor(places, dtype=torch.float32)).tolist() == phases


def test_on_four_feet_and_flat_ground_the_gait_is_the_trot():
    with make_quadruped(num_envs=4) as env:
        rewards = env.reward_manager.terms
        lift = GaitLift(env, **rewards["trot_lift"].params)
        support = GaitSupport(env, **rewards["trot_support"].params)
        for action in torch.randn(40, 4, 12, generator=torch.Generator().manual_seed(0)):
            env.step(0.3 * action)
            assert lift(env) == pytest.approx(rewards["trot_lift"](), abs=1e-4)
            assert support(env) == pytest.approx(rewards["trot_support"](), abs=1e-4)
        with pytest.raises(ConfigError, match=r"Take left_right out of agent.mirror"):
            GaitLift(env, **rewards["trot_lift"].params, phases=[0, 0, 0.5, 0.5])


def test_a_swing_must_clear_a_step_that_is_near(rough):
    lift = GaitLift(rough, "base_velocity", 1.25, 0.1, 1.0, FEET, phases=[0, 0.5, 0.5, 0])
    rough.reset()
    origin = rough.scene.env_origins[0]
    step = float(origin[2] - rough.scene.ground_height(origin + torch.tensor([1.0, 0, 0])))
    rough.episode_length_buf[:] = 10  # The first and the last foot are in mid-swing.
    rough.command_manager.get_command("base_velocity")[:] = 1.0
    heights = [0.1, -step, 0.0, 0.1]
    feet = origin + torch.tensor(
        [[x, 0, z] for x, z in zip([1.0, 1.0, 0, 0], heights, strict=True)]
    )
    rough.sim.xpos[0, lift._feet._body_ids] = feet
    assert step > 0.02 and float(lift(rough)[0]) == pytest.approx(1.0, abs=1e-5)


def test_the_biped_has_the_g1_s_mass_and_legs_and_can_be_mirrored():
    with tenonlab.make("velocity_biped", 1, ["task.events=null"]) as env:
        robot = env.scene["robot"]
        assert env.sim.model.body_mass.sum() == pytest.approx(33.34, abs=0.01)
        robot.write_joint_state(torch.zeros(1, 12), 0.0, everyone(env))
        env.scene.forward(everyone(env))
        soles = robot.data.site_pos_w[0] - robot.data.root_pos_w
        assert soles.flatten().tolist() == pytest.approx(
            [0.035, 0.1186, -0.7919, 0.035, -0.1186, -0.7919], abs=1e-3
        )
        signs = Mirror(env, "left_right").actions()[:6, 6:].diagonal()
        assert signs.tolist() == [1, -1, -1, 1, 1, -1]
