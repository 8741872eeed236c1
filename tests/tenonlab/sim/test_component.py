"""A component's hooks, and that dividing a step's physics changes nothing else."""

import pytest
import torch

from tenonlab.managers import ActionTerm
from tenonlab.sim.component import Component
from toy import make_toy

HERE = __name__
PUSH = torch.full((4, 3), 0.1)
calls = []


class Diary(Component):
    def __init__(self, blueprint, tag: str = ""):
        self.tag = tag

    def reset(self, mask):
        calls.append((self.tag, "reset"))

    def refresh(self, mask):
        calls.append((self.tag, "refresh"))

    def update(self, dt):
        calls.append((self.tag, "update", round(dt, 9)))

    def end_step(self, dt):
        calls.append((self.tag, "end_step", round(dt, 9)))


class Gambler(ActionTerm):
    """Moves nothing, and draws a random number whenever it is applied."""

    action_dim = 1

    def __init__(self, env, every: int | None):
        self.apply_every = every
        self.rng = env.rng

    def process_actions(self, actions):
        pass

    def apply_actions(self):
        self.rng.uniform(0.0, 1.0)


def divided(every, *overrides):
    return make_toy(
        f"+task.actions.extra={{func:{HERE}.Gambler,params:{{every:{every}}}}}", *overrides
    )


def diary(tag):
    return f"+task.scene.components.{tag}={{func:{HERE}.Diary,params:{{tag:{tag}}}}}"


@pytest.mark.parametrize(("every", "stretches"), [("null", [0.05]), (1, [0.01] * 5)])
def test_a_step_ends_once_however_its_physics_is_divided(every, stretches):
    env = divided(every, diary("a"))
    calls.clear()
    env.step(PUSH)
    assert calls == [*[("a", "update", dt) for dt in stretches], ("a", "end_step", 0.05)]


def test_components_run_in_the_configs_order():
    env = divided("null", diary("z"), diary("a"), "task.episode_length_s=0.05")
    calls.clear()
    env.step(PUSH)
    stepping = [(tag, hook) for tag in "za" for hook in ("update", "end_step")]
    resetting = [(tag, hook) for hook in ("reset", "refresh") for tag in "za"]
    assert [call[:2] for call in calls] == stepping + resetting


class Sampler(Component):
    def sample(self):
        calls.append("sample")


def test_a_released_components_own_method_is_not_taken_for_a_hook():
    env = make_toy(f"+task.scene.components.own={{func:{HERE}.Sampler}}")
    calls.clear()
    env.step(torch.zeros(env.action_space.shape))
    assert not calls


def test_random_draws_do_not_depend_on_how_the_physics_is_divided():
    # The physics has no part in this term, so it differs only if its noise does.
    noise = "{func:toy.step_count,noise:{n_min:-1,n_max:1}}"
    overrides = (f"+task.observations.policy.terms.noise={noise}", "task.episode_length_s=0.15")

    def draws(every):
        env = divided(every, *overrides)
        noises = []
        starts = []
        for _ in range(9):
            obs, _, _, truncated, _ = env.step(PUSH)
            noises.append(obs["policy"][:, -1])
            if truncated.all():
                starts.append(env.sim.qpos.clone())
        return torch.stack(noises), torch.stack(starts)

    noises, starts = draws("null")
    assert len(noises.unique()) == 9 * 4 and len(starts.unique()) == 3 * 4 * 2
    divided_noises, divided_starts = draws(1)
    assert torch.equal(noises, divided_noises)
    assert torch.equal(starts, divided_starts)


def test_a_component_that_overrides_dress_still_edits_the_visuals():
    class Released(Component):
        def dress(self, spec, index):
            self.dressed = (spec, index)

    component = Released(None)
    component.edit_visuals("spec", 2)
    assert component.dressed == ("spec", 2)
