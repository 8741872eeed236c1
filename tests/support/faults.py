"""Terms that go bad on cue. Each is added to the toy by the override that `planted` gives."""

import math

import torch

from tenonlab.managers import ActionTerm

VICTIM, STEP = 3, 7
_PLACES = {
    "reward": ("task.rewards.bad", "func: faults.reward, weight: 1.0"),
    "policy": (
        "task.observations.policy.terms.bad",
        "func: faults.observation, clip: [-1, 1], history_length: 3",
    ),
    "critic": ("task.observations.critic.terms.bad", "func: faults.observation"),
    "memory": ("task.rewards.bad", "func: faults.Memory, weight: 1.0"),
    "push": (
        "task.events.bad",
        "func: faults.push, mode: interval, interval_range_s: [0.05, 0.05]",
    ),
    "start": ("task.events.bad", "func: faults.push, mode: reset"),
    "force": ("task.actions.bad", "func: faults.Integrator"),
}


def planted(place, value="nan", step=STEP, until=None):
    key, term = _PLACES[place]
    until = step if until is None else until
    return f"{key}={{{term}, params: {{value: '{value}', step: {step}, until: {until}}}}}"


def _cue(env, step, until, ahead=0):
    return (torch.arange(env.num_envs) == VICTIM) & (
        step <= env.common_step_counter + ahead <= until
    )


def reward(env, value: str, step: int, until: int):
    return torch.where(_cue(env, step, until), float(value), 0.1)


def observation(env, value: str, step: int, until: int):
    row = torch.full((env.num_envs, 3), 0.5)
    row[:, 1] = reward(env, value, step, until)
    return row


def push(env, mask, value: str, step: int, until: int):
    env.sim.qvel[:, 1].masked_fill_(mask & _cue(env, step, until), float(value))


class Memory:
    """A running mean whose reset multiplies by zero, which no NaN minds."""

    def __init__(self, env, value: str, step: int, until: int):
        self.mean, self.cue = env.state.zeros("mean"), (value, step, until)

    def __call__(self, env):
        return self.mean.lerp_(reward(env, *self.cue), 0.5)

    def reset(self, mask):
        self.mean *= ~mask


class Integrator(ActionTerm):
    """An action with state that acts at every substep, and on cue pushes in the third one."""

    action_dim, apply_every = 1, 1

    def __init__(self, env, value: str, step: int, until: int):
        self.env, self.value, self.cue = env, float(value), (step, until)
        self.input, self.total = env.state.zeros("input"), env.state.zeros("total")

    def process_actions(self, actions):
        self.input.copy_(actions[:, 0])
        self.substep = 0

    def apply_actions(self):
        self.substep += 1
        self.total += (
            self.input
            - self.env.scene["robot"].data.root_pos_w[:, 0]
            + self.env.rng.uniform(-1.0, 1.0)
        )
        cue = _cue(self.env, *self.cue, ahead=1) & (self.substep == 3)
        self.env.sim.xfrc_applied[:, -1, 0] = torch.where(cue, self.value, 0.05 * self.total)

    def reset(self, mask):
        self.total.masked_fill_(mask, 0.0)


class Census:
    """A curriculum that counts the episodes it is told of, and its calls."""

    def __init__(self, env):
        self.episodes, self.calls = env.state.zeros("episodes"), 0

    def __call__(self, env, mask):
        self.episodes += mask
        self.calls += 1
        return self.episodes


def mean_memory(env, mask):
    return (mask * env.reward_manager.get_term("bad").mean).mean()


def action_at(env, step):
    shape = env.action_space.shape
    return 0.3 * torch.sin(torch.arange(math.prod(shape)).view(shape) + 0.4 * step)


def run(env, steps, before=None):
    """What the next steps return. `before(env, step, action)` may meddle; steps count from 1."""
    results = []
    for _ in range(steps):
        step = env.common_step_counter + 1
        action = action_at(env, step)
        if before is not None:
            before(env, step, action)
        results.append(env.step(action))
    return results


def writes(field, value, step=STEP, entry=1):
    """A `before` that spoils one entry of the victim's action, or of a field of its physics."""

    def before(env, now, action):
        if now == step:
            (action if field == "action" else getattr(env.sim, field))[VICTIM].view(-1)[entry] = (
                value
            )

    return before


def tensors_of(result):
    obs, reward, terminated, truncated, extras = result
    return [*obs.values(), *extras["final_obs"].values(), reward, terminated, truncated]
