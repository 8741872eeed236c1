"""The skill's side of the sensor boundary: against known answers, and apart from any simulation."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import tenonlab
from tenonlab.managers.term import Term
from tenonlab_tasks.assembly.mdp.actions import action_mapping
from tenonlab_tasks.assembly.skill import contact_features, descent, estimator, features
from tenonlab_tasks.assembly.skill.action import ActionMapping
from tenonlab_tasks.assembly.skill.plan import Plan
from tenonlab_tasks.assembly.skill.readings import Goal, Readings

COUNT = 32
BARE = ["task.curriculum=null", "task.rewards=null", "task.protocol=hard"]


def quat(rotation):
    return torch.tensor(rotation.as_quat(scalar_first=True))


class Pose:
    """A plug at a known pose and under a known wrench, for any goal and any grasp."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.goal_turn = Rotation.random(COUNT, random_state=seed)
        self.grasp_turn = Rotation.random(COUNT, random_state=seed + 1)
        self.goal_pos = random.uniform(-1, 1, (COUNT, 3))
        self.grasp_pos = random.uniform(-0.05, 0.05, (COUNT, 3))
        self.offset = random.uniform(-0.02, 0.02, (COUNT, 3))
        self.tilt = random.uniform(-0.01, 0.01, (COUNT, 3))
        self.force = random.uniform(-20, 20, (COUNT, 3))
        self.torque = random.uniform(-1, 1, (COUNT, 3))
        rim = torch.full((COUNT,), 0.01)
        self.plan = Plan(torch.tensor(self.grasp_pos), quat(self.grasp_turn), rim)

    def tool(self):
        plug_turn = self.goal_turn * Rotation.from_rotvec(self.tilt)
        plug_pos = self.goal_pos + self.goal_turn.apply(self.offset)
        return plug_pos, plug_pos + plug_turn.apply(self.grasp_pos), plug_turn * self.grasp_turn

    def readings(self):
        plug_pos, tool_pos, tool_turn = self.tool()
        force = self.goal_turn.apply(self.force)
        torque = self.goal_turn.apply(self.torque) + np.cross(plug_pos - tool_pos, force)
        return Readings(
            tool_pos=torch.tensor(tool_pos),
            tool_axes=torch.tensor(tool_turn.as_matrix()),
            wrench=torch.tensor(np.hstack([force, torque])),
            goal=Goal.at(torch.tensor(self.goal_pos), quat(self.goal_turn)),
        )


@pytest.mark.parametrize("seed", range(3))
def test_the_estimator_finds_the_plugs_pose_motion_and_wrench(seed):
    pose = Pose(seed)
    first = estimator.start(pose.readings(), pose.plan)
    assert not first.shift.any() and not first.wrench.any()
    pose.offset += [0.001, 0.002, -0.003]
    estimate = estimator.advance(first, pose.readings(), pose.plan)
    np.testing.assert_allclose(estimate.offset, pose.offset, atol=1e-12)
    np.testing.assert_allclose(estimate.tilt, pose.tilt, atol=1e-6)
    np.testing.assert_allclose(
        estimate.shift, [[0.001, 0.002, -0.003, 0, 0, 0]] * COUNT, atol=1e-12
    )
    np.testing.assert_allclose(estimate.wrench, np.hstack([pose.force, pose.torque]), atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_target_is_where_the_tool_would_be_if_the_plug_had_taken_the_step(seed):
    pose = Pose(seed)
    readings = pose.readings()
    scale = np.array([0.004, 0.004, 0.01, 0.03, 0.03, 0.07])
    action = np.random.default_rng(seed).uniform(-2, 2, (COUNT, 6))
    estimate = estimator.start(readings, pose.plan)
    mapping = ActionMapping(torch.tensor(scale), straighten=0.25)
    pos, turn = mapping.tool_target(torch.tensor(action), estimate, readings.goal, pose.plan)

    step = action.clip(-1, 1) * scale
    pose.offset += step[:, :3]
    pose.tilt = 0.75 * pose.tilt + step[:, 3:]
    _, tool_pos, tool_turn = pose.tool()
    np.testing.assert_allclose(pos, tool_pos, atol=1e-7)
    assert (Rotation.from_quat(turn, scalar_first=True) * tool_turn.inv()).magnitude().max() < 1e-6


def test_recorded_readings_alone_give_the_actors_observations_and_the_tools_targets():
    """This is the loop that a robot would run. It is given copies, and nothing of the env."""
    with tenonlab.make("assembly", 8, BARE, auto_reset=False) as env:
        sensors = env.scene["sensor_model"]
        spiral = Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral")
        plan = copy.deepcopy(sensors.plan)
        mapping = action_mapping(env, "plug")
        first = copy.deepcopy(sensors.read())
        steps = []
        for _ in range(40):
            action = spiral()
            observation = env.step(action)[0]["policy"]
            target = torch.cat(env.scene["robot"].impedance_target(), dim=1)
            steps.append((action, target, copy.deepcopy(sensors.read()), observation))

    estimate = estimator.start(first, plan)
    progress = descent.start(estimate)
    contacts = contact_features.start(estimate)
    for action, target, readings, observation in steps:
        assert torch.equal(
            torch.cat(mapping.tool_target(action, estimate, first.goal, plan), 1), target
        )
        last = [estimate, progress, contacts]
        before = copy.deepcopy(last)
        estimate = estimator.advance(estimate, readings, plan)
        progress = descent.advance(progress, estimate, plan, 1 / 15, least_progress=0.0005)
        contacts = contact_features.advance(contacts, estimate, progress, plan)
        torch.testing.assert_close(last, before, rtol=0, atol=0)  # No state is changed in place.
        inputs = [
            features.pose(estimate.offset, estimate.tilt, plan, 0.004),
            features.shift(estimate, 0.002),
            features.wrench(estimate, 5.0, 0.05),
            features.contacts(contacts),
            features.search(estimate, progress, 1.4, 0.004),
        ]
        assert torch.equal(torch.cat(inputs, dim=1), observation)
    assert contacts.rim[:, 1].any(), "no plug landed, so the memory of contacts was not tried"


def test_importing_the_skill_loads_no_engine():
    program = (
        "import sys\n"
        "from tenonlab_tasks.assembly.skill import action, features\n"
        "from tenonlab_tasks.assembly.scripted import spiral\n"
        "print([name for name in ('mujoco', 'mujoco_warp', 'warp') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
