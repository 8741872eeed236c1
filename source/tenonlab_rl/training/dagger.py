"""The warm start: DAgger from a privileged teacher, in place of PPO's first updates.

The actor drives, and the teacher, a scripted policy that may read the true state, labels each state
with its own action. So the labels cover the states that the actor's mistakes lead to, and the actor
learns to recover from them.
"""

import math
from collections.abc import Mapping

import torch
from rsl_rl.algorithms import PPO
from tensordict import TensorDict
from torch import Tensor
from torch.nn.functional import mse_loss, smooth_l1_loss

from tenonlab.base.schema import CallCfg
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.term import Term

MINI_BATCHES = 8
PEAK_LEARNING_RATE = 3e-3
HUBER_WIDTH = 0.1  # In units of the raw action.
_LABELS = "/labels"  # No observation group has such a name.


class Dataset:
    """The actor's observations and the teacher's labels, from the last few rollouts."""

    def __init__(self, rollouts: int) -> None:
        self._rollouts = rollouts
        self._tensors: dict[str, Tensor] = {}  # Each is (samples, size), oldest first.

    def add(self, observations: Mapping[str, Tensor], labels: Tensor) -> None:
        """Append a rollout of shape (steps, num_envs, size), and drop the oldest if need be."""
        for name, rollout in {**observations, _LABELS: labels}.items():
            new = rollout.flatten(0, 1)
            old = self._tensors.get(name, new[:0])
            old = old.to(new.device)  # A loaded dataset is on the CPU.
            self._tensors[name] = torch.cat([old, new])[-self._rollouts * len(new) :]

    def sample(self, count: int) -> tuple[TensorDict, Tensor]:
        """Draw observations and their labels, with replacement."""
        labels = self._tensors[_LABELS]
        chosen = torch.randint(len(labels), (count,), device=labels.device)
        observations = {
            name: values[chosen] for name, values in self._tensors.items() if name != _LABELS
        }
        return TensorDict(observations, batch_size=[count]), labels[chosen]

    def clear(self) -> None:
        self._tensors.clear()

    def state_dict(self) -> dict[str, Tensor]:
        return {name: values.cpu() for name, values in self._tensors.items()}

    def load_state_dict(self, saved: Mapping[str, Tensor]) -> None:
        self._tensors = dict(saved)


class DAgger:
    """Labels a rollout as it is collected, then fits the actor to labels and the critic to returns.

    Args:
        env: The env that the learner collects in.
        teacher: A term that returns every env's action, (num_envs, actions).
        epochs: An update draws this many times a rollout's samples.
        rollouts_kept: From how many of the last rollouts it draws them.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, teacher: CallCfg, epochs: int, rollouts_kept: int
    ) -> None:
        self._epochs = epochs
        with env.building():
            self._teacher = Term(env, teacher, "warm_start.teacher")
            self.reset(torch.ones(env.num_envs, dtype=torch.bool, device=env.device))
        self._rollout_labels: list[Tensor] = []
        self.dataset = Dataset(rollouts_kept)
        """Stays empty with recurrent networks, which learn from the newest rollout alone."""

    def label(self) -> None:
        """Note the teacher's action in the current state. Call this before each step."""
        self._rollout_labels.append(self._teacher())

    def reset(self, mask: Tensor) -> None:
        self._teacher.reset(mask)

    def update(self, ppo: PPO) -> dict[str, float]:
        """Learn from `ppo.storage` in place of `ppo.update()`, and return the last losses."""
        storage = ppo.storage
        # With the labels in place of the actions, rsl_rl's generators batch them for us.
        storage.actions.copy_(torch.stack(self._rollout_labels))
        self._rollout_labels.clear()
        for model in (ppo.actor, ppo.critic):
            model.update_normalization(storage.observations.flatten(0, 1))

        is_recurrent = ppo.actor.is_recurrent or ppo.critic.is_recurrent
        mini_batches = min(MINI_BATCHES, storage.num_envs)
        if is_recurrent:
            batches = storage.recurrent_mini_batch_generator(mini_batches, self._epochs)
        else:
            batches = storage.mini_batch_generator(mini_batches, self._epochs)
            groups = [*ppo.actor.obs_groups, *getattr(ppo.actor, "obs_groups_2d", ())]
            observations = {name: storage.observations[name] for name in groups}
            self.dataset.add(observations, storage.actions)

        parameters = [*ppo.actor.parameters(), *ppo.critic.parameters()]
        optimizer = torch.optim.Adam(parameters, fused=True)
        for step, batch in enumerate(batches):
            optimizer.param_groups[0]["lr"] = _learning_rate(step, mini_batches * self._epochs)
            if is_recurrent:
                actor_obs = batch.observations
                labels = batch.actions
            else:
                actor_obs, labels = self.dataset.sample(len(batch.actions))
            actor_state, critic_state = batch.hidden_states
            actions = ppo.actor(actor_obs, masks=batch.masks, hidden_state=actor_state)
            values = ppo.critic(batch.observations, masks=batch.masks, hidden_state=critic_state)
            imitation_loss = smooth_l1_loss(actions, labels, beta=HUBER_WIDTH)
            value_loss = mse_loss(values, batch.returns)
            optimizer.zero_grad()
            (imitation_loss + value_loss).backward()
            if ppo.is_multi_gpu:
                ppo.reduce_parameters()
            optimizer.step()
        storage.clear()
        return {"warm_start": imitation_loss.item(), "value": value_loss.item()}


def _learning_rate(step: int, steps: int) -> float:
    """Rises from zero and falls back to it within each update."""
    return PEAK_LEARNING_RATE * math.sin(math.pi * (step + 0.5) / steps) ** 2
