"""Every task in the registry, unchanged, on every backend."""

import math
from functools import cache
from unittest import mock

import pytest
import torch

import tenonlab
from backends import (
    EVERYWHERE,
    ON_WARP,
    REPEATABLY_ON_WARP,
    assert_same_steps,
    count_python_steps,
    graphs_on,
    sim_overrides,
)
from benchmarks.backends import ORDEALS, undergo
from pretend_gpu import DEVICE, PretendGpu
from tenonlab.config import registry
from tenonlab.config.compose import compose
from tenonlab.guard.dump import Dump
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.train import train
from tenonlab_tasks.assembly.mdp.success import seated

N = 8
TASKS = [task.name for task in registry.tasks()]
every_task = pytest.mark.parametrize("task", TASKS)

# The most that one step from one state may differ: in half of all envs and steps, and in any.
# Where the parts touch, rounding can change which points are chosen as contacts, and so one
# substep's force.
TOLERANCES = {
    "qpos": (1e-5, 2e-3),
    "qvel": (1e-3, 0.2),
    "reward": (1e-4, 1e-2),
    "policy": (5e-3, math.inf),
}


@cache
def config_of(task, place):
    return compose([f"task={task}", f"num_envs={N}", *sim_overrides(place)])


def make(task, place, *overrides):
    return tenonlab.make(config_of(task, place), overrides=overrides)


def random_actions(env, steps):
    return 0.5 * torch.randn(
        steps, *env.action_space.shape, generator=torch.Generator().manual_seed(0)
    )


def end_soon(env):
    """Let half of the envs time out, each at another step."""
    for index in range(N // 2):
        env.episode_length_buf[index : index + 1] = env.max_episode_length - 2 - index


def train_briefly(task, place, folder):
    settings = config_of(task, place).resolved["task"]
    step_dt = settings["decimation"] * settings["physics"]["timestep"]
    short = {
        "max_iterations": 3,
        # A task with a warm start gets one iteration of it, so that PPO runs too.
        "warm_start.iterations": min(
            1, config_of(task, place).resolved["warm_start"]["iterations"]
        ),
        "agent.num_steps_per_env": 2,
        "task.episode_length_s": 4 * step_dt,
    }
    short |= {
        "agent.algorithm.num_learning_epochs": 1,
        "task.evaluation.episodes": N,
        "run_dir": str(folder),
    }
    with mock.patch("tenonlab_rl.train.export_policy"), mock.patch("tenonlab_rl.train.draw_curves"):
        return train(config_of(task, place).merge(short))


def test_the_registry_holds_the_tasks():
    assert {"assembly", "disassembly", "velocity", "navigation", "ant"} <= set(TASKS)


@every_task
@pytest.mark.parametrize("place", EVERYWHERE)
def test_it_trains(task, place, tmp_path):
    summary = train_briefly(task, place, tmp_path)
    assert (summary["env_steps"], summary["episodes"], summary["evaluation_faults"]) == (
        3 * 2 * N,
        N,
        0,
    )
    assert math.isfinite(summary["mean_reward"])
    moments = Checkpoint(tmp_path).contents["optimizer_state_dict"]["state"].values()
    assert moments, "PPO's optimiser never took a step"
    assert all(moment["exp_avg"].isfinite().all() and moment["exp_avg"].any() for moment in moments)


@every_task
@pytest.mark.parametrize("place", ON_WARP)
def test_the_backends_agree_from_the_same_state_and_actions(task, place):
    differences, ended = {name: [] for name in TOLERANCES}, 0
    with make(task, "cpu") as cpu, make(task, place) as warp:
        end_soon(cpu)
        for action in random_actions(cpu, 30):
            warp.load_state_dict(cpu.state_dict())
            results = []
            for env in (cpu, warp):
                obs, reward, terminated, truncated, _ = env.step(action)
                seen = {
                    "qpos": env.sim.qpos,
                    "qvel": env.sim.qvel,
                    "reward": reward[:, None],
                    **obs,
                }
                results.append(
                    {name: value.cpu() for name, value in seen.items()}
                    | {"ends": (terminated, truncated)}
                )
            ours, theirs = results
            assert [flags.tolist() for flags in ours["ends"]] == [
                flags.tolist() for flags in theirs["ends"]
            ]
            ended += int(ours["ends"][1].sum())
            for name in TOLERANCES:
                differences[name].append((ours[name] - theirs[name]).abs().amax(1))
        assert warp.guard.faults == 0
    assert ended >= 1
    for name, (usual, most) in TOLERANCES.items():
        found = torch.cat(differences[name])
        assert found.median() <= usual and found.max() <= most, name


@pytest.mark.parametrize("place", ON_WARP)
def test_the_same_actions_give_the_same_verdict_on_an_insertion(place):
    known = ("task.curriculum=null", "task.events.reset_parts.params.protocols.standard.goal_std=0")
    aims = torch.tensor([[0.0, 0.0], [0.003, 0.0]]).repeat(N // 2, 1)
    with make("assembly", "cpu", *known) as cpu, make("assembly", place, *known) as warp:
        parts, action = cpu.scene["parts"], torch.zeros(cpu.action_space.shape)
        for step in range(60):
            action[:, :2], action[:, 2] = (
                ((aims - parts.seen_offset[:, :2]) / 0.004).clamp(-1, 1),
                -0.5 * (step > 15),
            )
            cpu.step(action)
            warp.step(action)
        assert seated(cpu).tolist() == seated(warp).tolist() == [True, False] * (N // 2)
        assert (parts.offset - warp.scene["parts"].offset.cpu()).abs().max() < 5e-4


@pytest.mark.parametrize("task", [*TASKS, "assembly task.protocol=realistic"])
@pytest.mark.parametrize("place", REPEATABLY_ON_WARP)
def test_a_replayed_step_is_a_plain_one_bit_for_bit(task, place):
    task, *overrides = task.split()
    with (
        graphs_on(place),
        make(task, place, *overrides) as captured,
        make(task, place, *overrides, "sim.capture=physics") as plain,
    ):
        python_steps = count_python_steps(captured)
        actions = random_actions(captured, 10)
        assert_same_steps(captured, plain, actions, lambda env, step: step == 3 and end_soon(env))
        # A plain step and the recording. A GPU tells the host late that the first steps went well.
        assert len(python_steps) in ((2,) if place == "warp" else (2, 3, 4))


@every_task
@pytest.mark.parametrize("place", REPEATABLY_ON_WARP)
def test_one_envs_reset_or_nan_leaves_the_others_bit_for_bit(task, place, tmp_path):
    def run(disturbed):
        env.load_state_dict(start)
        if disturbed:
            env.episode_length_buf[0] = env.max_episode_length - 2
        for step, action in enumerate(random_actions(env, 6)):
            if disturbed and step == 3:
                env.sim.qvel[1] = torch.nan
            obs, reward, *_ = env.step(action)
        return torch.cat([env.sim.qpos, env.sim.sensordata, reward[:, None], *obs.values()], dim=1)

    with make(task, place) as env:
        env.guard.dump_dir, start = tmp_path, env.state_dict()
        calm, troubled = run(False), run(True)
        assert (calm == troubled).all(1).tolist() == [False, False] + [True] * (N - 2)
        assert troubled.isfinite().all() and [
            fault.env for fault in env.poll_finite_validation()
        ] == [1]


@pytest.mark.parametrize("ordeal", ORDEALS)
@pytest.mark.parametrize(
    ("place", "num_envs"), [("warp", 128), pytest.param("cuda", 1024, marks=pytest.mark.gpu)]
)
def test_the_default_buffers_survive_the_worst(ordeal, place, num_envs):
    result = undergo(ordeal, num_envs, sim_overrides(place))
    assert (result.afflicted, result.overflowed, result.faults) == (num_envs, 0, 0)
    assert result.capacity == result.worst_case


@every_task
def test_a_step_never_waits_for_the_device_and_every_tensor_is_on_it(task, tmp_path):
    make(task, "cpu").close()  # What a task caches, it makes on the CPU backend.
    with PretendGpu() as gpu, make(task, "warp") as env:
        env.guard.dump_dir, actions, ends = tmp_path, random_actions(env, 5).to(DEVICE), []
        env.step(actions[0])  # The first step captures the graphs.
        end_soon(env)
        actions[2, -1:] = torch.nan
        with gpu.no_sync():
            for action, mode in zip(
                actions[1:], [torch.inference_mode, torch.enable_grad] * 2, strict=True
            ):
                with mode():
                    obs, reward, terminated, truncated, extras = env.step(action)
                ends.append(terminated | truncated)
            env.reset(mask=ends[1])
        assert {
            tensor.device
            for tensor in (*obs.values(), reward, ends[0], *extras["final_obs"].values())
        } == {DEVICE}
        assert torch.stack(ends[1:]).any(1).all() and extras["log"]
        (fault,) = env.poll_finite_validation()
    assert fault.env == N - 1
    assert Dump.load(fault.dump).recording.shared["steps"].flatten().tolist() == [0, 1, 2]


@pytest.mark.parametrize("task", ["assembly", "velocity"])
def test_training_and_evaluation_keep_their_tensors_on_the_device(task, tmp_path):
    make(task, "cpu").close()
    with PretendGpu():
        assert train_briefly(task, "warp", tmp_path)["episodes"] == N
    assert Checkpoint(tmp_path).contents["optimizer_state_dict"]["state"]


@pytest.mark.gpu
@every_task
def test_cuda_itself_sees_no_sync_in_a_step(task):
    with make(task, "cuda") as env:
        actions = random_actions(env, 6).to(env.device)
        env.step(actions[0])
        end_soon(env)
        torch.cuda.set_sync_debug_mode("error")
        try:
            ends = [env.step(action)[3] for action in actions[1:]]
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert torch.stack(ends).any()
