"""A user's own stages, action and observation terms, on the skill's side and off it."""

from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.math.masks import assign
from tenonlab.sim.component import Component
from tenonlab_tasks.assembly.mdp.actions import SkillAction
from tenonlab_tasks.assembly.mdp.stage import Filter
from tenonlab_tasks.assembly.skill.action import ActionMapping


class Smoothed(NamedTuple):
    wrench: Tensor
    previous: Tensor


class LowPass(Filter):
    def start(self):
        return Smoothed(self.read().wrench, self.read().wrench)

    def advance(self, last, dt):
        return Smoothed(last.wrench.lerp(self.read().wrench, 0.5), previous=last.wrench)

    def apply(self, readings):
        return readings._replace(wrench=(self.state.wrench + self.state.previous) / 2)


class Reference(NamedTuple):
    offset: Tensor


class StepFromReference(SkillAction):
    """It adds its steps to where it last aimed, and not to where the plug is."""

    def __init__(self, env):
        self._estimate = env.scene["pose_estimator"].estimate
        self._mapping = ActionMapping(torch.tensor([1e-3] * 3 + [0.02] * 3), straighten=0.5)
        super().__init__(env)

    def start(self):
        return Reference(self._estimate.offset)

    def act(self, last, actions):
        aim = self._estimate._replace(offset=last.offset)
        target = self._mapping.tool_target(actions, aim, self.sensors.goal, self.sensors.plan)
        return target, Reference(last.offset + 1e-3 * actions[:, :3].clamp(-1, 1))


def lag(env):
    reference = env.action_manager.get_term("plug").state
    return (reference.offset - env.scene["pose_estimator"].estimate.offset) / 0.004


class Odometer(Component):
    """A component of the released kind, which knows no `Stage`."""

    def bind(self, scene):
        self._parts = scene["parts"]
        self.way = scene.state.zeros("way", 2)

    def end_step(self, dt):
        self.way[:, 0] += self._parts.seen_shift[:, :3].norm(dim=1) / self._parts.lift
        self.way[:, 1].add_(dt)

    def reset(self, mask):
        assign(self.way, mask, 0.0)


def way(env):
    clock = env.episode_length_buf / env.max_episode_length
    return torch.cat([env.scene["odometer"].way, clock.unsqueeze(1)], dim=1)


def assorted(env):
    """Operators that a term might well use."""
    estimate = env.scene["pose_estimator"].estimate
    x = estimate.offset * 100
    out = torch.zeros(env.num_envs, 4, device=env.device)
    out[:, ::2] = x[:, [1, 0]]
    out[:, 1].copy_(torch.atan2(x[:, 0], x[:, 2]))
    out[:, 3] = (x.abs() > 0.5).any(1)
    pieces = [
        out,
        x.sigmoid() * x.abs().log1p() * x.sign() + (-x.square()).exp(),
        torch.maximum(x, x.mean(1, keepdim=True)) + x.amax(1, keepdim=True) + x.cumsum(1),
        torch.nn.functional.normalize(x, dim=1) + x.softmax(1) + x.roll(1, 1) + x.relu(),
        torch.einsum("ni,nj->nij", x, x).flatten(1).tanh(),
        torch.hypot(x[:, :1], x[:, 1:2]) + x.max(1, keepdim=True).values,
        (x + 10) % 20 - 10 + x.repeat(1, 2)[:, 1:4] + x.new_tensor([1.0, 2.0, 3.0]),
    ]
    return torch.cat(pieces, dim=1)


def true_height(env):
    return env.scene["parts"].offset[:, 2:]


def simulated_force(env):
    return env.scene["wrist_peak"].value


class Peak(Component):
    def bind(self, scene):
        self.value = scene.sim.qvel[:, :1]


def noisy(env):
    return env.rng.uniform(0.0, 1.0, 1)


def branching(env):
    offset = env.scene["pose_estimator"].estimate.offset
    return offset if offset[:, 2].max() > 0 else -offset


class Forgetful:
    """Its memory is in no checkpoint, and so in no graph."""

    def __init__(self, env):
        self._calls = 0

    def __call__(self, env):
        self._calls += 1
        return torch.full((env.num_envs, 8), 0.3 * self._calls)
