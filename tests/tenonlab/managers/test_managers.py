import pytest
import torch

from tenonlab import ConfigError
from tenonlab.managers import ActionTerm, CommandTerm
from toy import make_toy

STILL = torch.zeros(4, 2)
HERE = __name__
calls = []


def constant(env, value: float = 1.0):
    calls.append(value)
    return torch.full((env.num_envs,), value)


def pair(env):
    return torch.tensor([1.0, -3.0]).expand(env.num_envs, 2)


def age(env):
    return env.episode_length_buf.float()


def hill(env):
    """Rises and falls again, so that its last value is not its largest."""
    return age(env) * (21 - age(env))


def note(env, mask, tag: str):
    if mask.any():
        calls.append((tag, env.common_step_counter))
    return {"level": 3.0, "per_env": torch.arange(4.0)}


class Counter(CommandTerm):
    def __init__(self, env):
        self.draws = env.state.zeros("draws", 1)

    @property
    def command(self):
        return self.draws

    def resample(self, mask):
        self.draws += mask.unsqueeze(1)

    def metrics(self):
        return {"draws": self.draws[:, 0]}


class Ticker(ActionTerm):
    action_dim = 1

    def __init__(self, env, every: int):
        self.apply_every, self.applied = every, 0

    def process_actions(self, actions):
        self.seen = actions.clone()

    def apply_actions(self):
        self.applied += 1


@pytest.fixture(autouse=True)
def _no_calls():
    calls.clear()


def episode(env):
    return [env.step(STILL) for _ in range(env.max_episode_length)]


def observed(settings, func="toy.step_count", *overrides):
    return make_toy(
        f"+task.observations.extra={{enable_corruption:true,terms:{{a:{{func:{func},{settings}}}}}}}",
        *overrides,
    )


@pytest.mark.parametrize(("scaled", "step"), [(True, 0.05), (False, 1.0)])
def test_a_reward_is_weight_times_value_times_the_step(scaled, step):
    term = f"+task.rewards.fixed={{func:{HERE}.constant,weight:-2,params:{{value:3}}}}"
    results = episode(
        make_toy("task.rewards.closeness=null", term, f"task.scale_rewards_by_dt={scaled}")
    )
    assert results[0][1].tolist() == pytest.approx([-6 * step] * 4)
    assert dict(results[0][4]["log"]).keys() <= {"Guard/faults"}
    assert results[-1][4]["log"]["Episode_Reward/fixed"] == pytest.approx(-6 * step * 20)


def test_a_zero_weight_skips_the_term_until_it_is_set():
    env = make_toy(
        "task.rewards.closeness=null", f"+task.rewards.fixed={{func:{HERE}.constant,weight:0}}"
    )
    calls.clear()
    assert not env.step(STILL)[1].any() and not calls
    cfg = env.reward_manager.get_term_cfg("fixed")
    cfg.weight, cfg.params = 2.0, {"value": 10.0}
    env.reward_manager.set_term_cfg("fixed", cfg)
    assert env.step(STILL)[1].tolist() == pytest.approx([1.0] * 4)
    cfg.params = {"valeu": 1.0}
    with pytest.raises(ConfigError, match="Did you mean 'value'"):
        env.reward_manager.set_term_cfg("fixed", cfg)


def test_noise_comes_before_clip_and_clip_before_scale():
    env = observed("noise:{n_min:0.5,n_max:0.5},clip:[-2,5],scale:[2,10]", f"{HERE}.pair")
    assert env.get_observations()["extra"][0].tolist() == [3.0, -20.0]


@pytest.mark.parametrize(
    ("noise", "mean", "std"),
    [("n_min:-1,n_max:3", 1.0, 4 / 12**0.5), ("type:gaussian,mean:2,std:0.5", 2.0, 0.5)],
)
def test_noise_has_its_moments_and_can_be_turned_off(noise, mean, std):
    values = observed(f"noise:{{{noise}}}", "toy.step_count", "num_envs=4000").get_observations()[
        "extra"
    ]
    assert (values.mean().item(), values.std().item()) == pytest.approx((mean, std), abs=0.05)
    quiet = observed(
        f"noise:{{{noise}}}", "toy.step_count", "task.observations.extra.enable_corruption=false"
    )
    assert not quiet.get_observations()["extra"].any()


def test_history_is_oldest_first_term_by_term_and_filled_at_a_reset():
    env = observed(
        "history_length:3",
        "toy.step_count",
        f"+task.observations.extra.terms.b={{func:{HERE}.pair,history_length:2}}",
    )
    results = episode(env)
    assert results[0][0]["extra"][0].tolist() == [0, 0, 1, 1, -3, 1, -3]
    assert results[4][0]["extra"][0, :3].tolist() == [3, 4, 5]
    assert results[-1][4]["final_obs"]["extra"][0, :3].tolist() == [18, 19, 20]
    assert results[-1][0]["extra"][0, :3].tolist() == [0, 0, 0]


def test_metrics_reduce_over_the_episode():
    terms = [
        f"+task.metrics.{how}={{func:{HERE}.hill,reduce:{how}}}"
        for how in ("mean", "max", "last", "sum")
    ]
    terms += [f"+task.metrics.low={{func:{HERE}.constant,reduce:max,params:{{value:-2}}}}"]
    terms += [f"+task.metrics.zero={{func:{HERE}.constant,params:{{value:0}}}}"]
    terms += [f"+task.metrics.never={{func:{HERE}.age,given:zero}}"]
    log = episode(make_toy(*terms))[-1][4]["log"]
    values = [log[f"Episode_Metrics/{name}"] for name in ("mean", "max", "last", "sum", "low")]
    assert values == pytest.approx([77, 110, 20, 1540, -2])
    assert "Episode_Metrics/never" not in log


def test_events_and_curricula_run_when_they_should():
    def term(section, tag, keys=""):
        return f"+task.{section}.{tag}={{func:{HERE}.note,params:{{tag:{tag}}}{keys}}}"

    env = make_toy(
        term("events", "start", ",mode:startup"),
        term("events", "reset", ",mode:reset"),
        term("events", "tick", ",mode:interval,interval_range_s:[0.35,0.35]"),
        term("curriculum", "course"),
    )
    log = episode(env)[-1][4]["log"]
    assert calls == [
        ("start", 0),
        ("reset", 0),
        ("tick", 7),
        ("tick", 14),
        ("course", 20),
        ("reset", 20),
    ]
    assert (log["Curriculum/course/level"], log["Curriculum/course/per_env"]) == (3.0, 1.5)


def test_commands_are_drawn_at_resets_and_when_their_time_is_up():
    env = make_toy(f"+task.commands.goal={{func:{HERE}.Counter,resampling_time_range:[0.4,0.4]}}")
    seen = []
    for _ in range(20):
        log = env.step(STILL)[4]["log"]
        seen.append(env.command_manager.get_command("goal")[0].item())
    assert seen == [1] * 7 + [2] * 8 + [3] * 4 + [4]
    assert log["Metrics/goal/draws"] == pytest.approx((8 + 16 + 12) / 20)


def test_each_action_term_gets_its_slice_and_its_substeps():
    env = make_toy(f"+task.actions.tick={{func:{HERE}.Ticker,params:{{every:1}}}}")
    for value in (1.0, 2.0):
        env.step(torch.tensor([0.0, 0.0, value]).expand(4, 3))
    manager, ticker = env.action_manager, env.action_manager.get_term("tick")
    assert (ticker.applied, ticker.seen[0].item(), manager.prev_action[0, 2].item()) == (
        10,
        2.0,
        1.0,
    )


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            f"+task.rewards.bad={{func:{HERE}.pair,weight:0}}",
            r"task.rewards.bad: .* shape \(4, 2\).* \(num_envs,\)",
        ),
        (
            f"+task.observations.policy.terms.bad.func={HERE}.age",
            r"terms.bad: .*\(num_envs, size\)",
        ),
        (f"+task.terminations.bad.func={HERE}.age", "must return booleans"),
        (f"+task.events.bad={{func:{HERE}.age,mode:reset}}", r"must take \(env, mask\)"),
        (f"+task.actions.bad.func={HERE}.age", "ActionTerm"),
        (f"+task.actions.bad={{func:{HERE}.Ticker,params:{{every:2}}}}", "decimation"),
        ("task.events.scatter.mode=interval", "interval_range_s"),
        ("task.observations.policy.terms.joint_pos.scale=[1,2,3]", "has 2 values"),
    ],
)
def test_a_term_of_the_wrong_shape_is_refused_at_build(override, message):
    with pytest.raises(ConfigError, match=message):
        make_toy(override)
