"""The ant task against Gymnasium's own, and a robot of one's own in the velocity task."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import tenonlab
from extensions import write_extension  # noqa: F401
from tenonlab import mdp
from tenonlab.config.compose import compose
from tenonlab_rl.train import train

ROBOT_FILE = """
model: {urdf}
floating: true
pos: [0.0, 0.0, 0.6]
joint_pos: {{.F_HFE: 0.4, .H_HFE: -0.4, .F_KFE: -0.8, .H_KFE: 0.8}}
actuators:
  legs: {{joint_names: .*_(HAA|HFE|KFE), stiffness: 120.0, damping: 3.0, armature: 0.05}}
selections: {{feet: .*_FOOT, thighs: .*_THIGH, trunk: base|base_inertia}}
"""


def test_the_ant_moves_as_gymnasium_s_does_under_the_same_settings():
    ours = tenonlab.make(
        "Tenon-Ant-v0",
        1,
        ["task.physics.integrator=rk4", "sim.iterations=100", "sim.tolerance=1e-8"],
    )
    theirs = gym.make("Ant-v5").unwrapped
    theirs.set_state(ours.sim.qpos[0].double().numpy(), ours.sim.qvel[0].double().numpy())
    assert ours.single_action_space == theirs.action_space and ours.step_dt == theirs.dt
    for action in np.random.default_rng(0).uniform(-0.3, 0.3, (8, 8)).astype(np.float32):
        ours.step(action[None])
        # Its motors are not in the joints' order.
        theirs.step(action[theirs.model.actuator_trnid[:, 0] - 1])
    np.testing.assert_allclose(ours.sim.qpos[0], theirs.data.qpos, atol=1e-4)


def test_the_ant_uses_stock_terms_only():
    funcs = [
        word.strip("',}")
        for word in repr(compose(["task=ant"]).resolved["task"]).split()
        if "'tenonlab" in word
    ]
    assert len(funcs) > 10 and all(func.startswith("tenonlab.mdp.") for func in funcs)


def test_forward_velocity_is_along_the_world_s_x_whichever_way_the_root_faces():
    env = tenonlab.make("ant", 2)
    env.sim.qpos[1, 3:7] = torch.tensor([0.0, 0.0, 0.0, 1.0])
    env.sim.qvel[:, :3] = torch.tensor([[1.5, 2.0, 3.0], [-0.5, 4.0, 0.0]])
    env.sim.forward(torch.ones(2, dtype=torch.bool))
    assert mdp.forward_velocity(env).tolist() == [1.5, -0.5]


def test_velocity_trains_on_the_published_urdf(reference_urdf, write_extension, tmp_path):  # noqa: F811
    robot = ROBOT_FILE.format(urdf=reference_urdf("anymal_c").as_posix())
    (write_extension("lab") / "config/robot/published.yaml").write_text(robot)
    short = [
        "num_envs=8",
        "max_iterations=2",
        "task.episode_length_s=1.0",
        "task.evaluation.episodes=8",
    ]
    summary = train(
        compose(["task=velocity", "robot=published", *short]).merge(
            {"run_dir": str(tmp_path / "run")}
        )
    )
    assert summary["faults"] == 0
    assert summary["fall_rate"] < 0.5
    assert summary["lin_vel_error"] == pytest.approx(1, abs=1)
