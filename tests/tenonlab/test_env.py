import itertools

import pytest
import torch

from tenonlab import ConfigError
from toy import make_toy

PUSH = torch.full((4, 2), 0.1)
RICH = (
    "task.observations.policy.history_length=3",
    "task.observations.policy.terms.joint_pos.delay=[0,2]",
    "+task.events.kick={func:toy.scatter,mode:interval,interval_range_s:[0.1,0.4]}",
    "+task.rewards.odometer={func:toy.Odometer,weight:0.1}",
)


def only(*ids):
    return torch.isin(torch.arange(4), torch.tensor(ids))


def roll(env, steps):
    return [env.step(PUSH) for _ in range(steps)]


def flat(results):
    """(steps, envs, everything that a step returned)."""
    rows = [
        [*o.values(), *x["final_obs"].values(), torch.stack([r, a, b], 1)]
        for o, r, a, b, x in results
    ]
    return torch.stack([torch.cat(row, dim=1) for row in rows])


def test_both_sides_of_an_episode_boundary_are_true():
    auto, manual = make_toy(*RICH), make_toy(*RICH, auto_reset=False)
    obs, _, terminated, truncated, extras = roll(auto, 20)[-1]
    last = roll(manual, 20)[-1][0]
    assert truncated.all() and not terminated.any()
    first = manual.reset(mask=truncated)[0]
    for group in obs:
        assert torch.equal(extras["final_obs"][group], last[group])
        assert torch.equal(obs[group], first[group])
    assert torch.equal(obs["critic"], torch.cat([auto.sim.qpos, auto.sim.qvel], dim=1))
    assert torch.equal(flat(roll(auto, 5)), flat(roll(manual, 5)))


def test_a_true_end_is_no_time_out_even_at_the_last_step():
    env = make_toy()
    roll(env, 19)
    env.sim.qpos[1] = 5.0
    _, _, terminated, truncated, extras = env.step(PUSH)
    assert torch.equal(terminated, only(1)) and torch.equal(truncated, ~only(1))
    assert extras["log"]["Episode_Termination/out_of_bounds"] == 0.25


@pytest.mark.parametrize("cause", ["reset", "termination"])
def test_one_envs_reset_never_touches_another(cause):
    calm, disturbed = make_toy(*RICH), make_toy(*RICH)
    roll(calm, 3), roll(disturbed, 3)
    if cause == "reset":
        before = disturbed.get_observations()["policy"]
        assert torch.equal((disturbed.reset(mask=only(2))[0]["policy"] != before).any(1), only(2))
    else:
        disturbed.sim.qpos[2] = 5.0
    differs = (flat(roll(calm, 45)) != flat(roll(disturbed, 45))).any(2).any(0)
    assert torch.equal(differs, only(2))


def test_one_seed_is_one_run_at_any_size_and_thread_count():
    expected = flat(roll(make_toy(*RICH, "seed=3", "sim.threads=1"), 25))
    larger = make_toy(*RICH, "seed=3", "sim.threads=2", num_envs=9)
    assert torch.equal(
        flat([larger.step(PUSH[:1].expand(9, 2)) for _ in range(25)])[:, :4], expected
    )
    assert not torch.equal(flat(roll(make_toy(*RICH, "seed=4"), 25)), expected)


def test_a_seeded_reset_forgets_the_past():
    env = make_toy(*RICH)
    env.reset(seed=7)
    expected = flat(roll(env, 25))
    env.reset(seed=7)
    assert torch.equal(flat(roll(env, 25)), expected)


def test_the_state_dict_continues_a_run_exactly():
    env, twin = make_toy(*RICH), make_toy(*RICH, "seed=9")
    roll(env, 7)
    twin.load_state_dict(env.state_dict())
    assert twin.common_step_counter == 7
    assert torch.equal(flat(roll(twin, 30)), flat(roll(env, 30)))


@pytest.mark.parametrize(
    "modes", list(itertools.permutations([torch.inference_mode, torch.no_grad, torch.enable_grad]))
)
def test_building_and_stepping_work_in_any_order_of_grad_modes(modes):
    with modes[0]():
        env = make_toy(*RICH)
    results = []
    for mode in modes:
        with mode():
            results += [env.step(PUSH.clone().requires_grad_()) for _ in range(21)]
            env.reset(mask=only(0))
    assert flat(results).isfinite().all()
    assert not any(
        tensor.requires_grad for tensor in [flat(results), *env.state.save().values(), env.sim.ctrl]
    )


def test_what_a_step_returns_is_fresh():
    env = make_toy(*RICH)
    first = env.step(PUSH)
    kept = flat([first])
    assert torch.equal(env.get_observations()["policy"], first[0]["policy"])
    env.get_observations()["policy"].zero_()
    assert torch.equal(env.get_observations()["policy"], first[0]["policy"])
    roll(env, 25)
    assert torch.equal(flat([first]), kept)


def test_the_spaces_carry_the_real_bounds():
    env = make_toy()
    assert (env.single_action_space.low.tolist(), env.single_action_space.high.tolist()) == (
        [-1, -1],
        [2, 2],
    )
    obs = env.step(env.action_space.sample())[0]
    assert {name: value.numpy() for name, value in obs.items()} in env.observation_space


def test_a_wrong_action_or_mask_is_refused():
    env = make_toy()
    with pytest.raises(ConfigError, match=r"action must be .* \(4, 2\)"):
        env.step(torch.zeros(2))
    with pytest.raises(ConfigError, match=r"mask must be torch\.bool"):
        env.reset(mask=torch.arange(4))
