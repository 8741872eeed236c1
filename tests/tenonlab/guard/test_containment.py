"""A bad value, wherever it arises, costs one episode and touches nothing else."""

import itertools
import math
from contextlib import nullcontext

import pytest
import torch

import tenonlab
from faults import STEP, VICTIM, planted, run, tensors_of, writes
from tenonlab.managers.log import Log

NAN, INF = math.nan, math.inf
OTHERS = slice(0, VICTIM)
CENSUS = "task.curriculum.census={func: faults.Census}"

# The term that goes bad and its value, or a write between steps; the source; the steps until the
# episode ends.
CASES = {
    "NaN action": (None, writes("action", NAN), "action.push", 0),
    "infinite action, which the term would clip": (None, writes("action", -INF), "action.push", 0),
    "absurd action": (None, writes("action", 1e20), "action.push", 0),
    "NaN velocity": (None, writes("qvel", NAN), "sim.qvel", 0),
    "absurd position": (None, writes("qpos", 3e7), "sim.qpos", 0),
    "NaN warm start": (None, writes("qacc_warmstart", NAN), "sim.qacc_warmstart", 0),
    "blow-up that the engine resets": (("force", "1e30"), None, "sim.qacc", 0),
    "blow-up below the engine's bound": (("force", "5e9"), None, "sim.qvel", 0),
    "NaN reward": (("reward", "nan"), None, "task.rewards.bad", 0),
    "absurd reward": (("reward", "-1e12"), None, "task.rewards.bad", 0),
    "NaN in a term's state": (("memory", "nan"), None, "task.rewards.bad", 0),
    "infinity behind a clip": (("policy", "inf"), None, "task.observations.policy.terms.bad", 1),
    "NaN in the critic's input": (("critic", "nan"), None, "task.observations.critic.terms.bad", 1),
    "NaN from an event": (("push", "nan"), None, "sim.qvel", 1),
}


def without_shortcuts(env):
    """Take the path of a device on which no mask can be read."""
    env.sim.may_be_any = env.sim.may_exceed = lambda *_: True


@pytest.mark.parametrize("shortcuts", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_a_fault_is_named_and_contained(guarded, case, shortcuts):
    term, before, source, delay = CASES[case]
    env = guarded(CENSUS, *([planted(*term)] if term else []))
    twin = guarded(CENSUS, *([planted(*term, step=999)] if term else []))
    if not shortcuts:
        without_shortcuts(env)
    results, expected = run(env, 30, before), run(twin, 30)

    (fault,) = env.poll_finite_validation()
    assert (fault.source, fault.env, fault.step) == (source, VICTIM, STEP)
    assert env.guard.faults == 1 and twin.guard.faults == 0
    assert [result[4]["log"].get("Guard/faults", 0) for result in results] == [
        step == STEP for step in range(1, 31)
    ]
    for result, same in zip(results, expected, strict=True):
        assert all(math.isfinite(value) and abs(value) < 1e3 for value in result[4]["log"].values())
        for tensor, other in zip(tensors_of(result), tensors_of(same), strict=True):
            assert (tensor.float().abs() < 1e3).all()
            assert torch.equal(tensor[OTHERS], other[OTHERS])

    end = STEP + delay
    assert [step for step, result in enumerate(results, 1) if result[3][VICTIM]] == [end, end + 20]
    _, reward, terminated, _, extras = results[end - 1]
    assert reward[VICTIM] == 0 and not terminated[VICTIM]
    assert not [key for key in extras["log"] if key != "Guard/faults"]
    for name, final in extras["final_obs"].items():
        assert torch.equal(final[VICTIM], results[end - 2][0][name][VICTIM])
    assert env.curriculum_manager.get_term("census").episodes.tolist() == [1, 1, 1, 1]
    assert all(
        tensor.isfinite().all() for part in env.state_dict().values() for tensor in part.values()
    )


def test_a_bad_observation_gives_way_to_the_last_good_row_and_stays_out_of_the_history(guarded):
    env = guarded(planted("policy"))
    *_, before, during = run(env, STEP)
    assert torch.equal(during[0]["policy"][VICTIM], before[0]["policy"][VICTIM])
    assert not torch.equal(during[0]["policy"][0], before[0]["policy"][0])
    assert all(tensor.isfinite().all() for tensor in env.state_dict()["terms"].values())
    (fault,) = env.poll_finite_validation()
    assert fault.index == 1 and math.isnan(fault.value)


def test_a_bad_final_observation_turns_a_true_end_into_a_fault(guarded):
    env = guarded(CENSUS, planted("policy"))
    _, reward, terminated, truncated, extras = run(env, STEP, writes("qpos", 5.0))[-1]
    assert (reward[VICTIM], terminated[VICTIM], truncated[VICTIM]) == (0, False, True)
    assert extras["final_obs"]["policy"].isfinite().all() and dict(extras["log"]) == {
        "Guard/faults": 1
    }
    assert not env.curriculum_manager.get_term("census").episodes.any()


def test_a_fault_alone_does_not_run_the_curriculum(guarded):
    """One that goes by the clock would act sooner, on every env."""
    env = guarded(CENSUS, planted("reward"))
    calls = env.curriculum_manager.get_term("census").calls
    run(env, STEP)
    assert env.curriculum_manager.get_term("census").calls == calls


def test_a_curriculum_that_reads_all_envs_meets_no_bad_value(guarded):
    env = guarded(planted("memory", step=20), "task.curriculum.mean={func: faults.mean_memory}")
    assert run(env, 20)[-1][4]["log"]["Curriculum/mean"] == pytest.approx(0.075, abs=1e-4)


def test_a_lone_env_is_guarded(guarded):
    env = guarded("num_envs=1")
    obs, _, _, truncated, _ = env.step([[NAN, 0.0]])
    assert (
        truncated.item()
        and obs["policy"].isfinite().all()
        and env.poll_finite_validation()[0].dump.is_file()
    )


def test_a_sensor_is_named(guarded):
    env = guarded()
    step = env.sim.step

    def step_and_spoil(*arguments):
        step(*arguments)
        env.sim.sensordata[VICTIM, 2] = NAN

    env.sim.step = step_and_spoil
    run(env, 1)
    assert [(fault.source, fault.index) for fault in env.poll_finite_validation()] == [
        ("sensor.robot/speed", 2)
    ]


def test_a_sensor_without_a_name_is_known_by_its_kind_and_place():
    with tenonlab.make("velocity", 1) as env:
        assert env.sim.model.sensor(0).name.startswith("contact0:robot/")


def test_large_values_within_the_limit_are_no_fault(guarded):
    env = guarded(planted("critic", "9e5", step=1, until=9))
    for _ in range(3):
        env.step(torch.full((4, 2), 9e5))
    assert env.poll_finite_validation() == []


def test_the_callers_action_is_left_as_it_is(guarded):
    action = torch.tensor([[1e300, 0.0]] * 4, dtype=torch.float64)
    assert guarded().step(action)[3].all() and (action[:, 0] == 1e300).all()


@pytest.mark.parametrize(
    "case", ["NaN velocity", "NaN in a term's state", "NaN in the critic's input"]
)
def test_without_auto_reset_a_faulted_env_waits_for_its_reset(guarded, case):
    term, before, _, delay = CASES[case]
    env = guarded(CENSUS, *([planted(*term)] if term else []), auto_reset=False)
    results = run(env, STEP + 4, before)
    for obs, reward, terminated, truncated, extras in results[STEP + delay - 1 :]:
        assert (
            truncated.tolist() == [False, False, False, True]
            and not terminated.any()
            and reward[VICTIM] == 0
        )
        assert torch.equal(obs["critic"][VICTIM], results[STEP - 2][0]["critic"][VICTIM])
        assert torch.equal(obs["critic"], extras["final_obs"]["critic"])
    env.reset(mask=results[-1][3])
    assert not any(result[3].any() for result in run(env, 5))
    assert env.guard.faults == 1 and not env.curriculum_manager.get_term("census").episodes.any()


def test_a_bad_observation_at_a_reset_is_caught(guarded):
    env = guarded(planted("critic", step=0))
    assert env.get_observations()["critic"].isfinite().all()
    assert [(fault.env, fault.step) for fault in env.poll_finite_validation()] == [(VICTIM, 0)]
    assert run(env, 1)[0][3].tolist() == [False, False, False, True]


def test_logs_add_up_faults(guarded):
    total = Log()
    for result in run(guarded(planted("reward", step=2, until=4)), 6):
        total.merge(result[4]["log"])
    assert total["Guard/faults"] == 3


@pytest.mark.parametrize(
    "modes", list(itertools.permutations([torch.inference_mode, torch.no_grad, nullcontext]))
)
def test_latching_polling_and_closing_work_in_any_order_of_grad_modes(guarded, modes):
    for first, second, third in (modes, modes[:1] * 3):
        with first():
            env = guarded(planted("reward", step=2, until=99))
            run(env, 2)
        with second():
            env.sim.model_field("body_mass")  # The history is built again.
            assert len(env.poll_finite_validation()) == 1
            run(env, 1)
        with third():
            env.step(torch.zeros(4, 2, requires_grad=True))
        env.close()
        assert env.guard.faults == 3


@pytest.mark.parametrize("saved_at", [STEP - 1, STEP, STEP + 1])
def test_a_resumed_env_goes_on_exactly(guarded, saved_at):
    """At `STEP`, the bad observation has been met, and its episode has yet to end."""
    whole, first, second = (guarded(planted("policy")) for _ in range(3))
    expected = run(whole, 12)[saved_at:]
    run(first, saved_at)
    second.load_state_dict(first.state_dict())
    for result, same in zip(run(second, 12 - saved_at), expected, strict=True):
        assert all(map(torch.equal, tensors_of(result), tensors_of(same)))
    assert second.guard.faults == whole.guard.faults == 1
