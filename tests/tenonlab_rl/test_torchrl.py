import sys
from unittest.mock import patch

import pytest
import torch
from tensordict import TensorDict
from torchrl.collectors import Collector
from torchrl.data import LazyTensorStorage, ReplayBuffer
from torchrl.envs import (
    ConditionalSkip,
    InitTracker,
    RewardSum,
    StepCounter,
    TransformedEnv,
    check_env_specs,
)
from torchrl.modules import ValueOperator
from torchrl.objectives.value import GAE

import tenonlab
from examples.torchrl_ppo import train
from faults import VICTIM, planted
from tenonlab.base.errors import ConfigError, MissingExtraError
from tenonlab.config import registry
from tenonlab_rl.torchrl import TorchRLEnv, make_actor
from toy import MODEL, make_toy, toy_config

MODES = pytest.mark.parametrize("native", [False, True])
LOW, HIGH = (
    torch.tensor([[-3.0, 0.5], [-0.2, -7.0], [2.0, -1.0]]),
    torch.tensor([[2.0, 0.75], [4.0, -5.0], [6.0, 9.0]]),
)
# Episodes of 6 steps, which a steady push ends sooner in some envs.
# The last column counts the episode's steps.
SHORT = (
    "num_envs=7",
    "task.episode_length_s=0.3",
    "+task.terminations.out_of_bounds.params.limit=0.6",
    "+task.observations.policy.terms.steps.func=toy.step_count",
)


def push(tensordict):
    return tensordict.set("action", torch.ones(*tensordict.shape, 2))


def collect(env, steps=20):
    frames = steps * env.batch_size.numel()
    return next(iter(Collector(env, push, frames_per_batch=frames, trust_policy=True)))


def sliders(num_envs, bounded=6):
    """Six joints, each with bounds of its own, as an action of shape (3, 2)."""
    names = [f"{body}_{axis}" for body in "abc" for axis in "xy"]
    clip = dict(
        zip(names[:bounded], torch.stack([LOW, HIGH], -1).view(6, 2).tolist(), strict=False)
    )
    action = {"func": "tenonlab.mdp.JointEffortAction", "params": {"clip": clip}}
    changes = {"robot.model": str(MODEL.with_name("sliders.xml")), "task.actions.slide": action}
    config = toy_config("task.actions.push=null", "task.events.scatter=null").merge(changes)
    return TorchRLEnv(tenonlab.make(config, num_envs), action_shape=(3, 2))


@pytest.mark.parametrize("num_envs", [1, 7])
@pytest.mark.parametrize("task", [task.name for task in registry.tasks()])
def test_every_task_meets_its_specs(task, num_envs):
    check_env_specs(TorchRLEnv(tenonlab.make(task, num_envs), native_autoreset=num_envs > 1))


@MODES
def test_a_masked_reset_touches_only_its_rows(native):
    env, twin = (TorchRLEnv(make_toy("num_envs=7"), native) for _ in range(2))
    now, expected = (each.step_mdp(each.rollout(3, push)[:, -1]) for each in (env, twin))
    mask = torch.tensor([0, 1, 0, 0, 1, 1, 0], dtype=torch.bool)
    now = env.reset(now.set("_reset", mask.unsqueeze(1)))
    assert env.env.episode_length_buf.tolist() == [3, 0, 3, 3, 0, 0, 3]
    assert (now["critic"][mask, 2:] == 0).all() and (expected["critic"][mask, 2:] != 0).all()
    assert (now[~mask] == expected[~mask]).all()
    assert (env.step(push(now))[~mask] == twin.step(push(expected))[~mask]).all()


@MODES
def test_both_sides_of_an_episode_boundary_are_true(native):
    batch = collect(TorchRLEnv(make_toy(*SHORT), native))
    done, after = batch["next", "done"].squeeze(-1), batch["next"]
    assert after["terminated"].any() and after["truncated"].any()
    assert not (after["terminated"] & after["truncated"]).any() and not batch["done"].any()
    assert torch.equal(after["policy"][..., -1], batch["policy"][..., -1] + 1)
    assert (after["critic"][after["terminated"].squeeze(-1)][:, :2].norm(dim=1) > 0.6).all()
    assert (batch["critic"][:, 1:][done[:, :-1]][:, 2:] == 0).all()
    assert torch.equal(
        batch["policy"][:, 1:][~done[:, :-1]], after["policy"][:, :-1][~done[:, :-1]]
    )


def test_the_modes_collect_the_same():
    ours, theirs = (collect(TorchRLEnv(make_toy(*SHORT), native)) for native in (True, False))
    assert (ours == theirs).all()


@MODES
def test_gae_matches_a_calculation_by_hand(native):
    batch = collect(TorchRLEnv(make_toy(*SHORT), native))
    net = torch.nn.Linear(5, 1).requires_grad_(False)
    found = GAE(gamma=0.9, lmbda=0.8, value_network=ValueOperator(net, ["critic"]))(batch.clone())[
        "advantage"
    ]
    for row, advantages in zip(batch, found, strict=True):
        expected = 0.0
        for time in reversed(range(len(row))):
            after = row[time]["next"]
            future = 0.0 if after["terminated"] else net(after["critic"]).item()
            surprise = after["reward"].item() + 0.9 * future - net(row[time]["critic"]).item()
            expected = surprise + (0.0 if after["done"] else 0.9 * 0.8 * expected)
            assert advantages[time].item() == pytest.approx(expected, abs=1e-4)


@MODES
@pytest.mark.parametrize("transformed", [False, True])
def test_native_autoreset_makes_no_reset_call(native, transformed):
    base = TorchRLEnv(make_toy(*SHORT), native)
    env = TransformedEnv(base, StepCounter()) if transformed else base
    collector = Collector(env, push, frames_per_batch=140, trust_policy=True)
    with patch.object(base.env, "reset", wraps=base.env.reset) as reset:
        ends = next(iter(collector))["next", "done"].any(0).sum().item()
    assert ends > 0 and reset.call_count == (0 if native else ends)


@MODES
def test_transforms_start_again_with_each_episode_and_may_end_one(native):
    env = TorchRLEnv(make_toy(*SHORT), native)
    batch = collect(
        env.append_transform(StepCounter(4))
        .append_transform(RewardSum())
        .append_transform(InitTracker())
    )
    steps, first = batch["policy"][..., -1:], batch["is_init"]
    assert steps.max() == 3 and batch["next", "terminated"].any()
    assert torch.equal(batch["step_count"].float(), steps) and torch.equal(first, steps == 0)
    assert torch.equal(batch["next", "episode_reward"][first], batch["next", "reward"][first])


def test_a_finite_horizon_is_a_true_end():
    batch = collect(
        TorchRLEnv(make_toy("task.episode_length_s=0.1", "task.is_finite_horizon=true")), steps=2
    )
    assert batch["next", "terminated"][:, 1].all() and not batch["next", "truncated"].any()


@MODES
@pytest.mark.parametrize("step", [1, 2])
def test_a_fault_is_a_truncation_even_in_a_finite_horizon(native, step):
    horizon = ("task.episode_length_s=0.1", "task.is_finite_horizon=true")
    env = TorchRLEnv(make_toy(*horizon, planted("reward", step=step), "guard.max_dumps=0"), native)
    after = env.rollout(step, push, break_when_any_done=False)[:, -1]["next"]
    assert after["truncated"].flatten().nonzero().tolist() == [[VICTIM]]
    assert after["terminated"].flatten().tolist() == [step == 2] * 3 + [False]


@MODES
@pytest.mark.parametrize("task", ["toy", "velocity", "assembly"])
def test_a_masked_step_leaves_the_other_envs_as_they_were(native, task):
    def build():
        if task == "toy":  # The paused envs are one step short of their time limit.
            return make_toy("num_envs=3", "task.episode_length_s=0.1")
        return tenonlab.make(task, 3)

    env = TorchRLEnv(build(), native)
    twin = TorchRLEnv(build(), native)
    action = torch.full(env.action_spec.shape, 0.5)
    first = env.step_mdp(env.step(env.reset().set("action", action)))
    twin_first = twin.step_mdp(twin.step(twin.reset().set("action", action)))
    expected = twin.step(twin_first.set("action", action))["next"]

    mask = torch.tensor([True, False, True])
    for stepping in (mask, ~mask):
        after = env.step(first.clone().set("action", action).set("_step", stepping))["next"]
        assert (after[stepping] == expected[stepping]).all()
        assert not after["reward"][~stepping].any() and not after["done"][~stepping].any()
        if stepping is mask:
            assert torch.equal(after["policy"][1], first["policy"][1])
            assert env.env.episode_length_buf[1] == 1
    assert env.take_log() == pytest.approx(twin.take_log())


@MODES
def test_a_rollout_until_all_are_done_logs_each_episode_once(native):
    env = TorchRLEnv(make_toy(*SHORT), native)
    after = env.rollout(20, push, break_when_any_done=False, break_when_all_done=True)["next"]
    timed_out = after["truncated"][:, -1].float().mean().item()
    assert after.shape == (7, 6) and after["done"][:, -1].all() and 0 < timed_out < 1
    assert env.take_log()["Episode_Termination/time_out"] == pytest.approx(timed_out)
    lengths = [0] * 7 if native else after["policy"][:, -1, -1].tolist()
    assert env.env.episode_length_buf.tolist() == lengths


def test_a_transform_may_skip_some_envs():
    skipped = torch.tensor([False, True, True, False])
    env = TorchRLEnv(make_toy()).append_transform(ConditionalSkip(lambda _: skipped))
    env.rollout(3, push)
    assert env.base_env.env.episode_length_buf.tolist() == [3, 0, 0, 3]


def test_reset_takes_a_seed():
    env = TorchRLEnv(make_toy())
    first, again, other = (env.reset(seed=seed)["policy"] for seed in (3, 3, 4))
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_a_seed_repeats_a_rollout_and_the_log_is_taken_once():
    env, runs = TorchRLEnv(make_toy(*SHORT)), []
    for seed in (3, 3, 4):
        env.set_seed(seed)
        runs.append(env.rollout(8, push, break_when_any_done=False)["policy"])
    assert torch.equal(runs[0], runs[1]) and not torch.equal(runs[0], runs[2])
    assert 0 < env.take_log()["Episode_Termination/time_out"] < 1 and env.take_log() == {}


def test_specs_keep_batch_and_features_apart():
    env = sliders(500)
    assert env.action_spec.shape == (500, 3, 2) and env.action_spec[:2].shape == (2, 3, 2)
    for spec in (
        env.action_spec_unbatched,
        env.action_spec[7],
        env.full_action_spec[499]["action"],
    ):
        assert torch.equal(spec.low, LOW) and torch.equal(spec.high, HIGH)
    assert env.observation_spec[0]["policy"].shape == (12,) and env.reward_spec_unbatched.shape == (
        1,
    )
    check_env_specs(env)
    action = env.rand_step(env.reset())["action"]
    assert torch.allclose(env.env.scene["robot"].data.joint_effort_target, action.flatten(1))


@pytest.mark.parametrize("kind", ["tanh_normal", "safe"])
def test_one_actor_serves_every_batch_shape(kind):
    large, small = sliders(500), sliders(1)
    actor = make_actor(large, kind, hidden_dims=[8])
    rollout = large.rollout(4, actor).detach()
    replay = ReplayBuffer(storage=LazyTensorStorage(2000))
    replay.extend(rollout.reshape(-1))
    for batch in (
        small.rollout(3, actor),
        rollout,
        replay.sample(37),
        TensorDict(policy=torch.randn(12)),
    ):
        result = actor(batch.select("policy") * 50)
        assert result["action"].shape == (*batch.shape, 3, 2)
        assert (result["action"] >= LOW).all() and (result["action"] <= HIGH).all()
        if kind == "tanh_normal":
            assert (
                result["action_log_prob"].shape == batch.shape
                and result["action_log_prob"].isfinite().all()
            )


@pytest.mark.parametrize("bounded", [0, 2])
def test_infinite_bounds_give_finite_actions(bounded):
    env = (
        sliders(5, bounded)
        if bounded
        else TorchRLEnv(make_toy("task.actions.push.params.clip=null"))
    )
    check_env_specs(env)
    assert env.action_spec[0].rand().isfinite().all()
    assert env.rollout(2, make_actor(env))["action_log_prob"].isfinite().all()
    for policy in (None, make_actor(env, "safe")):
        assert env.action_spec.is_in(env.rollout(2, policy)[:, 1]["action"])
    if bounded:
        assert env.action_spec_unbatched.high.flatten().tolist() == [2.0, 0.75, *[torch.inf] * 4]


def test_the_ppo_example_learns():
    torch.manual_seed(0)
    env = TorchRLEnv(make_toy("num_envs=64"), native_autoreset=True)
    rewards = [
        batch["next", "reward"].mean() for batch in train(env, iterations=12, steps=20, width=32)
    ]
    assert rewards[-1] > 1.5 * rewards[0]


def test_mistakes_are_named():
    with pytest.raises(ConfigError, match=r"action_shape \(3, 2\) must hold exactly the task's 2"):
        TorchRLEnv(make_toy(), action_shape=(3, 2))
    with pytest.raises(ConfigError, match=r"tenonlab\.make"):
        TorchRLEnv("ant")
    with pytest.raises(ConfigError, match="Did you mean 'policy'"):
        make_actor(TorchRLEnv(make_toy()), group="polcy")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchrl", None)
    monkeypatch.delitem(sys.modules, "tenonlab_rl.torchrl")
    with pytest.raises(MissingExtraError, match="'torchrl' extra"):
        import tenonlab_rl.torchrl  # noqa: F401
