"""`skill.onnx`, fed an env's readings over whole episodes, gives that env's targets."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import tenonlab
from part_files import arrays, box, peg_and_block, save
from policies import make_actor
from skills import Frame, poses, record, told_sockets, worst_errors
from tenonlab.base.errors import BadKeyError, FileError
from tenonlab.config.compose import compose
from tenonlab_deploy import SetupError, Skill
from tenonlab_rl import outputs
from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import evaluation_config
from tenonlab_rl.export import export_policy, write_skill
from tenonlab_rl.play import play
from tenonlab_rl.policy import ActorPolicy
from tenonlab_tasks.assembly.cell.mesh_frames import plug_mesh_pose
from tenonlab_tasks.assembly.export.exporter import SkillExporter

RELEASED = Path(__file__).parents[3] / "releases" / "2c07e26" / "assembly"
BARE = {"task.curriculum": None, "task.rewards": None, "sim.threads": 1, "num_envs": 2}
TERMS = "task.observations.policy.terms"
SMALL = ["num_envs=2", "sim.threads=1", "task.episode_length_s=0.2", "task.rewards=null"]


def make(changes):
    return tenonlab.make(compose(["task=assembly"]).merge(BARE | changes))


def with_filter(config, func):
    """The config with one more component, right before the estimator."""
    source = copy.deepcopy(config.source)
    listed = list(source["task"]["scene"]["components"].items())
    place = [name for name, _ in listed].index("pose_estimator")
    listed.insert(place, ("filter", {"func": func}))
    source["task"]["scene"]["components"] = dict(listed)
    return config.with_source(source)


def released_env_and_actor(changes):
    checkpoint = Checkpoint(RELEASED)
    agent = check_run(checkpoint.config)[0].agent
    env = tenonlab.make(checkpoint.config.merge(BARE | changes))
    return env, ActorPolicy(env, agent, checkpoint.contents["actor_state_dict"]).actor


def assert_matches(folder, env, actor, steps=None):
    sockets, frames = record(env, actor, steps)
    metres, entries = worst_errors(folder, sockets, frames)
    assert metres < 10e-6 and entries < 1e-4
    return sockets, frames


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played")
    play(Checkpoint(RELEASED), SMALL, episodes=2, run_dir=str(folder))
    return folder


def test_play_gives_a_released_checkpoint_its_skill(played):
    env, actor = released_env_and_actor({"num_envs": 6})
    with env:
        _, frames = assert_matches(played, env, actor)
        assert env.metrics_manager.get_term("seated").all()
    assert max(np.abs(frame.wrench).max() for frame in frames) > 20  # So contact was covered.
    skill = Skill(played)
    assert skill.rate == pytest.approx(15) and skill.limits.timeout == pytest.approx(0.2)
    assert skill.stiffness.tolist() == [3000] * 3 + [50] * 3
    assert skill.damping.tolist() == [220] * 3 + [4] * 3
    assert b"/source/" not in skill.path.read_bytes()


def test_the_socket_may_have_any_pose_in_the_base_frame(played):
    env, actor = released_env_and_actor({})
    with env:
        sockets, frames = record(env, actor, steps=25)
    half_turns = Rotation.from_rotvec(np.pi * np.eye(3)[:2])
    for turn in Rotation.concatenate([half_turns, Rotation.random(4, 0)]).as_matrix():
        (base,) = poses([[-1.0, 0.4, 0.7]], turn)
        wrench_axes = np.kron(np.eye(2), turn)
        moved = [Frame(base @ f.tool, f.wrench @ wrench_axes.T, base @ f.target) for f in frames]
        assert worst_errors(played, base @ sockets, moved)[0] < 10e-6


def test_play_replaces_only_the_skill_of_an_earlier_evaluation(played, tmp_path):
    for content in (b"mine", (played / "skill.onnx").read_bytes()):
        (tmp_path / "skill.onnx").write_bytes(content)
        with pytest.raises(FileError, match=r"skill\.onnx would be replaced"):
            play(Checkpoint(RELEASED), SMALL, episodes=2, run_dir=str(tmp_path))
        assert (tmp_path / "skill.onnx").read_bytes() == content

    earlier = shutil.copytree(played, tmp_path / "earlier")
    without = [*SMALL, "task.skill_exporter=null"]
    play(Checkpoint(RELEASED), without, episodes=2, run_dir=str(earlier))
    assert not (earlier / "skill.onnx").exists()


def test_training_on_removes_the_skill(played, tmp_path):
    shutil.copy(played / "skill.onnx", tmp_path)
    outputs.remove_results(tmp_path)
    assert not list(tmp_path.iterdir())


def test_several_parts_in_files_of_another_axis_unit_and_origin(tmp_path):
    to_minus_y = Rotation.from_euler("x", 90, degrees=True)
    solids = {"near": peg_and_block()}
    solids["far"] = box(9, 9, 2, 60), box(30, 30, 0, 12) - box(10, 10, 2, 13)
    for (name, pair), shift in zip(solids.items(), (0.0, [4.0, -7.0, 2.5]), strict=True):
        meshes = [arrays(solid) for solid in pair]
        in_mm = [(1000 * (to_minus_y.apply(points) + shift), faces) for points, faces in meshes]
        (tmp_path / name).mkdir()
        save(tmp_path / name, *in_mm)
    env, actor = released_env_and_actor(
        {
            "task.assembly_id": [str(tmp_path / name) for name in solids],
            "task.units": "mm",
            "task.axis": "-y",
            "task.events.reset_parts.params.socket_yaw_degrees": [-70.0, 70.0],
            "num_envs": 4,
        }
    )
    with env:
        export_policy(actor, env, ["policy"], tmp_path)
        sockets, frames = assert_matches(tmp_path, env, actor)
        parts = env.scene["parts"]
        assert env.metrics_manager.get_term("seated").all()
        mesh = plug_mesh_pose(parts).numpy()
        plugs = poses(mesh[:, :3], Rotation.from_quat(mesh[:, 3:], scalar_first=True).as_matrix())
        tools = poses(parts.tool_pos, parts.tool_axes)
        assert np.array_equal(told_sockets(env), sockets)

    with pytest.raises(SetupError, match=r"several parts.*'near', 'far'"):
        Skill(tmp_path)
    for index, (name, depth) in enumerate([("near", 0.015), ("far", 0.010)]):
        skill = Skill(tmp_path, part=name)
        assert np.allclose(plugs[index] @ skill.grasp, tools[index], atol=1e-5)
        above_seat = skill.start_pose(sockets[index]) - sockets[index] @ skill.grasp
        assert above_seat[:3, 3] == pytest.approx([0, 0, depth + 0.01], abs=2e-4)

        skill.reset(sockets[index], frames[0].tool[index], frames[0].wrench[index])
        for tool, wrench, wanted in frames:
            step = skill.step(tool[index], wrench[index])
            if step.status != "running":
                break
            assert np.abs(step.target - wanted[index])[:3, 3].max() < 10e-6
        assert step.status == "seated"


def test_the_realistic_protocol(tmp_path):
    config = compose(["task=assembly", "task.protocol=realistic", "task.max_force=12"])
    with tenonlab.make(config.merge(BARE)) as env:
        actor = make_actor(env, "gru")
        export_policy(actor, env, ["policy"], tmp_path)
        assert_matches(tmp_path, env, actor, steps=40)
        skill = Skill(tmp_path)
        assert tuple(skill.stiffness) == env.scene["sensor_model"].stiffness
    assert skill.stiffness[0] <= 1000
    assert (skill.limits.timeout, skill.limits.force_limit) == pytest.approx((10, 18))


class Seeker(torch.nn.Module):
    """An actor for a `WobbleAction`: down, and once landed about the hole that the filter sees."""

    def __init__(self, env):
        super().__init__()
        self._landed = len(env.get_observations()["policy"][0]) - 6  # before the part's shape

    def get_dummy_inputs(self):
        return [None]

    def reset(self, mask):
        pass

    def forward(self, obs):
        obs = obs if isinstance(obs, torch.Tensor) else obs["policy"]
        way, is_open, lean_sign = obs[:, :2], obs[:, 11:12], obs[:, -1:]
        search = obs[:, self._landed : self._landed + 1] * (1 - is_open)
        still = 0 * search
        amplitude = [0.7 * search - 1, 1.3 * search - 1, 0.7 * search * lean_sign, search - 1]
        return torch.cat([0.4 * way, still, still, still, *amplitude, still + 0.5, still - 0.4], 1)


def test_a_search_by_touch_over_whole_episodes_on_a_peg_a_ring_and_a_turned_grasp(tmp_path):
    save(tmp_path / "turned", *(solid.rotate((0, 0, 40)) for solid in peg_and_block()))
    names = ["round_peg", "ring_on_shaft", str(tmp_path / "turned")]
    config = compose(["task=assembly", "task.protocol=realistic"])
    with tenonlab.make(config.merge(BARE | {"task.assembly_id": names, "num_envs": 6})) as env:
        actor = Seeker(env)
        write_skill(SkillExporter(env)(actor, ["policy"]), tmp_path)
        _, frames = assert_matches(tmp_path, env, actor)
        parts = env.scene["parts"]
        assert len(frames) == 150 and parts.assemblies[2].grasp.yaw > 0.5
        assert env.scene["progress"].state.landed.all()
        is_in = parts.offset[:, 2] < parts.plan.disassembly_distance - 0.005
        assert is_in.view(2, 3).any(0).all()  # So each part's search found a hole.


def test_a_users_stages_action_terms_and_recurrent_actor(tmp_path):
    changes = {
        "task.scene.components.odometer": {"func": "skill_terms.Odometer"},
        "task.scene.components.wrist_peak": {"func": "skill_terms.Peak"},  # No actor reads it.
        "task.actions.plug": None,
        f"{TERMS}.lag": {"func": "skill_terms.lag", "clip": [-0.2, 0.2], "scale": 3.0},
        f"{TERMS}.way": {"func": "skill_terms.way", "delay": [2, 2]},
        f"{TERMS}.assorted": {"func": "skill_terms.assorted"},
        f"{TERMS}.action": {"func": "tenonlab.mdp.last_action", "history_length": 3},
        "task.observations.extra.terms.true": {"func": "skill_terms.lag"},
        "task.skill_exporter.params.limits": {"timeout": 3.0, "force": 9.0},
    }
    config = with_filter(compose(["task=assembly"]), "skill_terms.LowPass").merge(BARE | changes)
    config = config.merge({"task.actions.plug": {"func": "skill_terms.StepFromReference"}})
    groups = ["extra", "policy"]
    with tenonlab.make(config) as env:
        actor = make_actor(env, "lstm", groups)
        export_policy(actor, env, groups, tmp_path)
        for _ in range(2):  # The second episode must owe nothing to the first.
            assert_matches(tmp_path, env, actor, steps=20)
    limits = Skill(tmp_path).limits
    assert (limits.timeout, limits.force_limit) == (3, 9)


@pytest.mark.parametrize(
    ("func", "cause"),
    [
        ("skill_terms.true_height", "reads parts.offset"),
        ("tenonlab.mdp.joint_pos", "reads robot."),
        ("skill_terms.simulated_force", "components.wrist_peak, and there it reads sim.qvel"),
        ("skill_terms.noisy", "random numbers"),
        ("skill_terms.branching", "torch.where"),
        ("skill_terms.Forgetful", "env.state"),
    ],
)
def test_a_term_that_cannot_leave_the_simulation_is_named(played, tmp_path, caplog, func, cause):
    shutil.copy(played / "skill.onnx", tmp_path)  # an earlier policy's
    changes = {
        f"{TERMS}.mine": {"func": func},
        "task.scene.components.wrist_peak": {"func": "skill_terms.Peak"},
    }
    changes |= {f"{TERMS}.{name}": None for name in ("shift", "wrench", "touch", "search")}
    with make(changes) as env:
        export_policy(make_actor(env), env, ["policy"], tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["policy.onnx", "policy.pt"]
    (warning,) = [each.message for each in caplog.records if "skill.onnx" in each.message]
    assert f"{TERMS}.mine" in warning and cause in warning


def test_the_export_replaces_no_file_of_the_users_and_leaves_the_env_alone(tmp_path):
    with make({}) as env:
        actor = make_actor(env)
        (tmp_path / "skill.onnx").write_text("mine")
        with pytest.raises(FileError, match=r"skill\.onnx would be replaced"):
            export_policy(actor, env, ["policy"], tmp_path)
        assert [path.name for path in tmp_path.iterdir()] == ["skill.onnx"]

        (tmp_path / "skill.onnx").unlink()
        before = env.state_dict()["terms"], torch.get_rng_state()
        export_policy(actor, env, ["policy"], tmp_path)
        assert outputs.holds_ours(tmp_path, "skill.onnx")
        torch.testing.assert_close(
            (env.state_dict()["terms"], torch.get_rng_state()), before, rtol=0, atol=0
        )


@pytest.mark.parametrize("limit", ["timeout=-1", "timeuot=3"])
def test_a_wrong_limit_shows_before_training(limit):
    with pytest.raises(BadKeyError, match="timeout"):
        evaluation_config(compose(["task=assembly", f"task.skill_exporter.params.limits.{limit}"]))


def test_a_task_file_of_the_first_release_gets_an_exporter_if_it_is_an_assembly():
    for task, has_one in (("assembly", True), ("disassembly", False)):
        config = compose([f"task={task}"])
        released = copy.deepcopy(config.source)
        released["task"].pop("skill_exporter", None)
        assert ("skill_exporter" in config.with_source(released).source["task"]) == has_one
    assert not compose(["task.skill_exporter=null"]).resolved["task"]["skill_exporter"]
