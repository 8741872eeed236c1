"""Task files and classes that a user wrote for the first release, on top of its stock tasks."""

import pytest
import torch

import tenonlab
from extensions import write_extension  # noqa: F401
from tenonlab import ConfigError
from tenonlab.base.notices import warn_once
from tenonlab.config.compose import compose
from tenonlab.mdp.commands import UniformVelocityCommand, VelocityRanges
from tenonlab.sim.scene import Component
from tenonlab.sim.sensors.contact import ContactSensor
from tenonlab_rl.cfg import check_run
from tenonlab_rl.evaluation import evaluation_config
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.actions import PlugStepAction
from tenonlab_tasks.assembly.scripted.baseline import SpiralSearch
from tenonlab_tasks.assembly.scripted.spiral import Tuning

HERE = __name__
SOCKET_POS = "task.events.reset_parts.params.socket_pos"
DOWN = torch.tensor([[0.0, 0.0, -1.0, 0.0, 0.0, 0.0]] * 2)


@pytest.fixture(autouse=True)
def _warn_again():
    warn_once.cache_clear()


@pytest.fixture
def own_task(write_extension):  # noqa: F811
    """Write the task `own`, which includes a stock one and then has these lines."""

    def write(stock, text):
        start = f"# @package _global_\ndefaults: [/task/{stock}, _self_]\n"
        named = text.replace("task:\n", "task:\n  name: own\n  gym_id: Own-v0\n", 1)
        (write_extension("mine") / "config/task/own.yaml").write_text(start + named)

    return write


def assembly(*overrides):
    return tenonlab.make("assembly", 2, ["task.rewards=null", *overrides])


class WristBias(Component):
    def bind(self, scene):
        self.parts = scene["parts"]

    def update(self, dt):
        self.height = self.parts.seen_offset[:, 2].clone()
        self.parts.wrench.add_(7.0)


def test_a_components_update_reads_this_steps_estimate_and_what_it_writes_stays():
    with (
        assembly() as stock,
        assembly(f"+task.scene.components.bias.func={HERE}.WristBias") as env,
    ):
        stock.step(DOWN)
        env.step(DOWN)
        assert torch.equal(env.scene["bias"].height, stock.scene["parts"].seen_offset[:, 2])
        assert torch.equal(env.scene["parts"].wrench, stock.scene["parts"].wrench + 7.0)


def reset_upright(env, mask, height: float):
    env.scene["parts"].socket_pos[mask] = torch.tensor([0.6, 0.0, height])


def test_a_reset_with_parameters_of_its_own_is_given_no_protocols():
    with assembly(
        f"task.events.reset_parts.func={HERE}.reset_upright",
        "task.events.reset_parts.params=null",
        "+task.events.reset_parts.params={height: 0.125}",
        "task.curriculum=null",
    ) as env:
        assert env.scene["parts"].socket_pos[:, 2].tolist() == [0.125, 0.125]


NEARER = (
    "task:\n  events: {reset_parts: {params: {socket_pos: [0.5, 0.0, 0.25], socket_spread: 0.0}}}\n"
)


def socket_of(*overrides):
    with tenonlab.make("own", 1, ["task.rewards=null", *overrides]) as env:
        return pytest.approx(env.scene["parts"].socket_pos[0].tolist())


@pytest.mark.parametrize("stock", ["assembly", "disassembly"])
def test_a_file_gives_the_sockets_place_to_the_reset_and_either_key_still_moves_it(
    own_task, caplog, stock
):
    own_task(stock, NEARER)
    assert socket_of() == [0.5, 0.0, 0.25]
    assert socket_of("task.socket.pos=[0.5,0.125,0.25]") == [0.5, 0.125, 0.25]
    assert socket_of(f"{SOCKET_POS}=[0.5,-0.125,0.25]") == [0.5, -0.125, 0.25]
    assert not caplog.records


def test_a_file_that_gives_the_sockets_place_twice_is_told_which_holds(own_task, caplog):
    own_task("assembly", NEARER + "  socket: {pos: [0.4, 0.0, 0.25]}\n")
    assert socket_of() == [0.5, 0.0, 0.25]
    assert f"overrule it by {SOCKET_POS}" in caplog.text


def test_a_file_replaces_the_reset_by_an_event_of_another_name(own_task):
    event = f"{{func: {HERE}.reset_upright, mode: reset, params: {{height: 0.125}}}}"
    own_task("disassembly", f"task:\n  events: {{reset_parts: null, upright: {event}}}\n")
    assert socket_of() == [0.6, 0.0, 0.125]
    with pytest.raises(ConfigError, match=r"task\.socket: unknown key"):
        socket_of("task.socket.pos=[0.5,0,0.25]")


@pytest.mark.parametrize(
    ("overrides", "unread"),
    [
        ([f"{SOCKET_POS}=[0.5,0,0.2]", "task.socket.pos=[0.4,0,0.2]"], ["task.socket.pos"]),
        (["task.scene.components.parts.params.units=m", "task.units=mm"], ["task.units"]),
        ([f"{SOCKET_POS}=[0.5,0,0.2]", "task.socket.rpy_degrees=[0,0,90]"], []),
        (["task.scene.components.parts.params.reset=null", f"{SOCKET_POS}=[0.5,0,0.2]"], []),
        (["task.mate.type=thread", "task.episode_lengths_s.hard=6"], []),
    ],
)
def test_a_setting_whose_references_are_all_overridden_is_warned_of(caplog, overrides, unread):
    compose(["task=assembly", *overrides])
    assert [text.partition(" has no effect")[0] for text in caplog.messages] == unread


class Inspector(Component):
    def __init__(self, blueprint, strict: bool):
        self.strict = strict


def test_the_evaluation_keeps_a_component_of_ones_own_that_is_called_verdict(own_task):
    verdict = f"{{func: {HERE}.Inspector, params: {{strict: true}}}}"
    own_task("assembly", f"task:\n  scene: {{components: {{verdict: {verdict}}}}}\n")
    config, _ = evaluation_config(compose(["task=own", "task.rewards=null"]))
    with tenonlab.make(config.merge({"num_envs": 2})) as env:
        env.step(DOWN)
        assert env.scene["verdict"].strict and "wrong_verdict" not in env.metrics_manager.terms


def speed(env, scale: float):
    return scale * env.scene["robot"].data.root_lin_vel_b[:, 0]


def test_a_walkers_own_reward_may_have_the_name_of_a_newer_stock_one(own_task):
    reward = f"{{func: {HERE}.speed, weight: 1.0, params: {{scale: 2.0}}}}"
    own_task("velocity", f"task:\n  rewards: {{lin_vel_error: {reward}}}\n")
    with tenonlab.make("own", 2) as env:
        assert torch.equal(env.reward_manager.terms["lin_vel_error"](), speed(env, 2.0))


OWN_REALISTIC = """
task:
  protocol: realistic
  events: {reset_parts: {params: {protocols: {realistic: {goal_std: 0.0}}}}}
"""


@pytest.mark.parametrize("in_a_file", [True, False])
def test_a_protocol_of_ones_own_may_be_called_realistic(own_task, caplog, in_a_file):
    own_task("assembly", OWN_REALISTIC if in_a_file else "task:\n")
    typed = [
        "+task.events.reset_parts.params.protocols.realistic.goal_std=0.0",
        "task.protocol=realistic",
    ]
    with (
        assembly() as standard,
        tenonlab.make("own", 2, ["task.rewards=null", *([] if in_a_file else typed)]) as env,
    ):
        assert list(env.scene.components) == list(standard.scene.components)
        assert env.action_manager.active_terms == ["plug"] and env.max_episode_length_s == 5.0
        assert torch.equal(env.scene["parts"].goal_pos, env.scene["parts"].socket_pos)
    assert "a protocol 'realistic' of its own" in caplog.text


def test_a_reference_to_max_iterations_is_a_number_and_the_run_still_ends_on_mastery(own_task):
    own_task("assembly", 'anneal: {iterations: "${max_iterations}"}\ntask:\n')
    run, _ = check_run(compose(["task=own"]))
    assert run.anneal.iterations == 40 and run.ends_on_mastery
    run, _ = check_run(compose(["task=own", "max_iterations=25"]))
    assert run.anneal.iterations == 25


def test_a_setting_may_be_called_variant(own_task):
    own_task("ant", "task:\n  variant: 7.0\n  episode_length_s: ${task.variant}\n")
    with tenonlab.make("own", 2) as env:
        assert env.max_episode_length_s == 7.0


def test_a_walker_that_follows_no_command_loses_the_newer_rewards_that_need_one():
    rewards = ("track_lin_vel_xy_exp", "track_ang_vel_z_exp", "trot_support", "trot_lift")
    removed = [f"rewards.{name}" for name in (*rewards, "feet_air_time")]
    removed += [f"observations.policy.terms.{name}" for name in ("velocity_commands", "gait_clock")]
    removed += ["commands.base_velocity", "metrics.lin_vel_error", "metrics.ang_vel_error"]
    with tenonlab.make("velocity", 2, [f"task.{key}=null" for key in removed]) as env:
        terms = env.reward_manager.active_terms
        assert "fall" in terms and "lin_vel_error" not in terms


class ConvertingCommand(UniformVelocityCommand):
    def __init__(self, env, **params):
        super().__init__(env, **params | {"ranges": VelocityRanges(**params["ranges"])})


class SensorWithData(ContactSensor):
    def bind(self, scene):
        super().bind(scene)
        self.data = {"force": self.force}


def test_subclasses_convert_their_own_sections_and_keep_their_own_names():
    own = [
        f"task.commands.base_velocity.func={HERE}.ConvertingCommand",
        f"task.scene.components.contact_forces.func={HERE}.SensorWithData",
    ]
    with tenonlab.make("velocity", 2, own) as env, tenonlab.make("velocity", 2) as stock:
        action = torch.zeros(env.action_space.shape)
        torch.testing.assert_close(env.step(action)[:2], stock.step(action)[:2], rtol=0, atol=0)
        assert list(env.scene["contact_forces"].data) == ["force"]


class SmoothedStep(PlugStepAction):
    def __init__(self, env, **params):
        super().__init__(env, **params)
        self.state = env.state.zeros("smoothed", 6)

    def process_actions(self, actions):
        super().process_actions(self.state.lerp_(actions, 0.5))


def test_an_action_keeps_a_state_of_its_own():
    with assembly() as stock, assembly(f"task.actions.plug.func={HERE}.SmoothedStep") as env:
        stock.step(DOWN / 2)
        env.step(DOWN)
        assert torch.equal(env.sim.qpos, stock.sim.qpos)


def spiral_in(env):
    tuning = env.config["task"]["evaluation"]["baselines"]["scripted"]["params"]["tunings"]["hard"]
    return SpiralSearch(env, 1.4, "hard", {"hard": Tuning(**tuning)})


def test_a_script_acts_through_any_action_that_has_a_scale():
    steps = "{position_step: [0.004, 0.004, 0.01], rotation_step: [0.035, 0.035, 0.07]}"
    other = f"+task.actions.plug={{func: tenonlab.mdp.ImpedanceAction, params: {steps}}}"
    with assembly() as stock, assembly("task.actions.plug=null", other) as env:
        assert torch.equal(spiral_in(env)(env), spiral_in(stock)(stock))
        del env.action_manager.get_term("plug").scale
        with pytest.raises(ConfigError, match=r"task\.actions\.plug.*has no `scale`"):
            spiral_in(env)


class PlainParts(Parts):
    pass


class NoisyParts(Parts):
    def update(self, dt):
        self.seen_offset.add_(0.001)


class EagerParts(Parts):
    def bind(self, scene):
        super().bind(scene)
        self.bias = torch.zeros_like(self.wrench)


class OtherFrame(PlugStepAction):
    def _target(self, shift, turn):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("override", "warning"),
    [
        (f"task.scene.components.parts.func={HERE}.PlainParts", None),
        (f"task.scene.components.parts.func={HERE}.NoisyParts", "NoisyParts.update runs before"),
        (f"task.actions.plug.func={HERE}.OtherFrame", "OtherFrame._target is never called"),
    ],
)
def test_only_an_override_that_no_longer_has_its_effect_is_warned_of(caplog, override, warning):
    assembly(override).close()
    assert warning in caplog.text if warning else not caplog.records


def test_parts_that_want_an_estimate_too_early_are_told_where_it_is():
    with pytest.raises(ConfigError, match=r"`wrench` belongs to 'pose_estimator'.*listed after"):
        assembly(f"task.scene.components.parts.func={HERE}.EagerParts")
