"""The inner loop, against the env that the policy was trained in."""

import gc

import pytest
import torch
from tensordict import TensorDict
from torch.utils._python_dispatch import TorchDispatchMode

import tenonlab
from policies import (
    RATIO,
    export_low_level,
    inner_term,
    layout,
    low_level_config,
    make_actor,
    make_high_level,
)
from tenonlab.base.kernels import wp
from tenonlab.base.manifest import read_manifest
from tenonlab_rl.export import export_policy

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")
COMMANDS = torch.tensor([[0.5, 0.2, -0.3], [-0.9, -0.4, 0.8], [1.5, 0.0, 0.0], [0.0, 0.1, 1.0]])
SOME = torch.tensor([True, False, True, False])
DELAYS = (
    "task.actions.leg.params.delay_substeps=[7,7]",
    "task.observations.policy.terms.joint_vel.delay=[1,1]",
)
NOISE = (
    "task.observations.policy.enable_corruption=true",
    "task.observations.policy.terms.joint_vel.noise={n_min: -0.1, n_max: 0.1}",
    "task.observations.policy.terms.joint_pos.delay=[0,2]",
)


@pytest.fixture(scope="module")
def lstm(tmp_path_factory):
    export_low_level(folder := tmp_path_factory.mktemp("lstm"), "lstm", *NOISE)
    return folder


def save_plain(actor, path):
    """As Isaac Lab does: no manifest, weights that require grad, and state for a batch of one."""
    torch.jit.script(actor.as_jit()).save(path)
    return path


def run(env, steps):
    for _ in range(steps):
        env.step(COMMANDS)
    return env.sim.qpos.clone()


@pytest.mark.parametrize(
    ("kind", "plain", "overrides"),
    [
        ("mlp", False, ()),
        ("mlp", False, DELAYS),
        ("lstm", False, ()),
        ("gru", True, ()),
        ("lstm", True, ()),
    ],
)
@torch.no_grad()
def test_the_robot_moves_as_it_does_under_the_live_policy_in_its_own_env(
    tmp_path, kind, plain, overrides
):
    actor = export_low_level(tmp_path, kind, *overrides)
    path = save_plain(actor, tmp_path / "plain.pt") if plain else tmp_path
    params = layout() | {"low_level_commands": {"base_velocity": [[-2, 2]] * 3}} if plain else {}
    with (
        tenonlab.make(low_level_config(*overrides)) as low,
        make_high_level(path, **params) as high,
    ):
        low.command_manager.get_term("base_velocity").resample = lambda mask: None
        low.command_manager.get_command("base_velocity").copy_(COMMANDS)
        low.reset(seed=1), high.reset(seed=1)
        for mask in (SOME, ~SOME, SOME):
            low.sim.qpos.copy_(high.sim.qpos)
            for _ in range(4 * RATIO):
                low.step(actor(TensorDict(low.get_observations(), [4])))
            torch.testing.assert_close(run(high, 4), low.sim.qpos, atol=1e-5, rtol=0)
            assert low.sim.qvel.abs().min() > 1e-5
            low.reset(mask=mask, seed=2), high.reset(mask=mask, seed=2), actor.reset(mask)


def test_each_inner_action_term_gets_its_own_slice(lstm):
    with make_high_level(lstm) as env:
        run(env, 1)
        output, data = inner_term(env).actions.action, env.scene["robot"].data
        assert output.abs().min() > 0
        torch.testing.assert_close(data.joint_pos_target[:, 0], 0.5 * output[:, 0])
        torch.testing.assert_close(data.joint_vel_target[:, 1], 0.25 * output[:, 1])


@pytest.mark.parametrize(
    ("given", "low", "high"),
    [
        (None, [-1, -0.5, -1], [2, 0.5, 1]),
        ({"base_velocity": [[0, 1], [0, 0], [-1, 1]]}, [0, 0, -1], [1, 0, 1]),
    ],
)
def test_commands_are_clipped_to_the_trained_range_or_a_narrower_one(lstm, given, low, high):
    with make_high_level(lstm, low_level_commands=given) as env:
        env.step(torch.tensor([[-9.0] * 3, [9.0] * 3, [0.5, 0.0, -0.25], [0.0] * 3]))
        wanted = [low, high, [0.5, 0.0, -0.25], [0.0] * 3]
        assert inner_term(env).observations.value[:, 8:11].tolist() == wanted
        assert inner_term(env).processed_actions.tolist() == wanted
        assert [env.single_action_space.low.tolist(), env.single_action_space.high.tolist()] == [
            low,
            high,
        ]


def test_two_observed_commands_share_the_action(tmp_path):
    term = "{func: tenonlab.mdp.generated_commands, params: {command_name: unseen}}"
    export_low_level(tmp_path, "mlp", f"task.observations.policy.terms.second={term}")
    with make_high_level(tmp_path) as env:
        env.step(action := torch.linspace(-0.4, 0.4, 24).view(4, 6))
        seen = inner_term(env).observations.value
        assert torch.equal(torch.cat([seen[:, -3:], seen[:, 8:11]], dim=1), action)


def test_each_inner_step_has_noise_of_its_own(lstm):
    with make_high_level(lstm) as env:
        group, noises = inner_term(env).observations, []
        advance = group.advance

        def advance_and_note_the_noise():
            advance()
            scaled_joint_vel = group.value[:, 6:8]
            noises.append(scaled_joint_vel / 0.5 - env.scene["robot"].data.joint_vel)

        group.advance = advance_and_note_the_noise
        run(env, 2)
    assert len(noises) == 2 * RATIO
    assert torch.stack(noises).abs().max() <= 0.1 + 1e-6
    assert torch.pdist(torch.stack(noises).flatten(1)).min() > 0.01


def test_a_reset_clears_those_envs_only(lstm):
    with (
        make_high_level(lstm) as env,
        make_high_level(lstm) as untouched,
        make_high_level(lstm) as new,
    ):
        run(env, 3), run(untouched, 3)
        env.reset(mask=SOME, seed=5), new.reset(seed=5)
        state = env.state_dict()["terms"]
        for end in ("actions/action", "action/episode_length", "/hidden_state"):
            (value,) = (
                value
                for name, value in state.items()
                if "pre_trained" in name and name.endswith(end)
            )
            assert (value.reshape(4, -1) == 0).all(1).tolist() == SOME.tolist()
        after = run(env, 3)
        assert torch.equal(after[SOME], run(new, 3)[SOME])
        assert torch.equal(after[~SOME], run(untouched, 3)[~SOME])


def test_a_nan_in_the_inner_loop_does_not_outlive_the_reset(lstm):
    with make_high_level(lstm) as env, make_high_level(lstm) as healthy:
        for name, value in env.state._tensors.items():
            if "pre_trained" in name and value.is_floating_point():
                value.fill_(torch.nan)
        env.reset(seed=3), healthy.reset(seed=3)
        assert torch.equal(run(env, 2), run(healthy, 2))


def test_a_saved_state_continues_exactly(lstm):
    with make_high_level(lstm) as env, make_high_level(lstm, "seed=9") as resumed:
        run(env, 5)
        resumed.load_state_dict(env.state_dict())
        assert torch.equal(run(resumed, 5), run(env, 5))


def live_tensors():
    gc.collect()
    return sum(issubclass(type(item), torch.Tensor) for item in gc.get_objects())


def test_a_thousand_steps_with_autograd_on_leak_nothing(tmp_path):
    path = save_plain(export_low_level(tmp_path, "lstm"), tmp_path / "plain.pt")
    gain = torch.ones(3, requires_grad=True)
    with make_high_level(path, "task.decimation=5", "task.episode_length_s=5", **layout()) as env:
        term = inner_term(env)
        module = term._network._module
        assert all(weight.requires_grad for weight in module.parameters())
        counts = []
        for steps in (100, 900):
            for _ in range(steps):
                obs, reward, *_ = env.step(COMMANDS * gain)
            counts.append(live_tensors())
        assert counts[1] <= counts[0]
        # The term holds by itself too, outside the env's own `no_grad`.
        term.process_actions(COMMANDS * gain)
        term.apply_actions()
        for buffer in (
            *env.state._tensors.values(),
            *module.buffers(),
            *obs.values(),
            reward,
            env.sim.ctrl,
        ):
            assert (buffer.requires_grad, buffer.grad_fn) == (False, None)
            assert not wp.from_torch(torch.atleast_1d(buffer)).requires_grad


def test_grad_modes_can_follow_each_other_in_any_order(lstm):
    with torch.inference_mode():
        env = make_high_level(lstm)
    with env, make_high_level(lstm) as reference:
        for mode in (
            torch.enable_grad,
            torch.inference_mode,
            torch.no_grad,
            torch.inference_mode,
            torch.enable_grad,
        ):
            with mode():
                env.reset(mask=SOME), run(env, 1)
            reference.reset(mask=SOME), run(reference, 1)
        assert torch.equal(env.sim.qpos, reference.sim.qpos)


def test_the_inner_loop_never_reads_a_value_back_to_the_host(lstm):
    class Operators(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.add(operator.__name__.partition(".")[0])
            return operator(*args, **kwargs or {})

    seen = set()
    with make_high_level(lstm) as env, Operators():
        seen.clear()
        inner_term(env).process_actions(COMMANDS)
        inner_term(env).apply_actions()
        inner_term(env).reset(SOME)
    assert "addmm" in seen
    assert not seen & {"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "equal"}


def test_the_high_level_export_says_what_its_actions_are_and_not_where_the_policy_lay(
    lstm, tmp_path
):
    with make_high_level(lstm / "policy.pt") as env:
        export_policy(make_actor(env), env, ["policy"], tmp_path)
    (action,) = read_manifest(tmp_path / "policy.pt").actions
    assert action.params["policy_path"] == "policy.pt"
    assert action.mapping["clip"] == [[-1, 2], [-0.5, 0.5], [-1, 1]]
