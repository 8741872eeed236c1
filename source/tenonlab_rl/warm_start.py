"""A warm start: before PPO, the actor drives while it is taught what a scripted teacher would have done."""

import math
from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor
from torch.nn.functional import mse_loss, smooth_l1_loss

from tenonlab.base.schema import CallCfg
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.term import Term

_EPOCHS, _MINI_BATCHES, _LEARNING_RATE = 10, 8, 3e-3
_ROLLOUTS_KEPT = 10
_LABELS = "/labels"  # No observation group has such a name.


class Tutor:
    """Labels a rollout as it is collected, then fits the actor to the labels and the critic to the returns.

    The labels are for the states that the actor's own mistakes lead to, so it learns to recover from them (DAgger).
    """

    def __init__(self, env: ManagerBasedRLEnv, teacher: CallCfg) -> None:
        with env.building():
            self._teacher = Term(env, teacher, "warm_start.teacher")
            self.reset(torch.ones(env.num_envs, dtype=torch.bool, device=env.device))
        self._labels: list[Tensor] = []
        self.lessons: dict[str, Tensor] = {}
        """The last rollouts' observations and labels. A recurrent actor learns from the newest rollout alone."""

    def label(self) -> None:
        self._labels.append(self._teacher())

    def reset(self, mask: Tensor) -> None:
        self._teacher.reset(mask)

    def teach(self, ppo: Any) -> dict[str, float]:
        """Learn from the rollout in `ppo.storage` in place of `ppo.update()`, and return the last losses."""
        storage, models = ppo.storage, (ppo.actor, ppo.critic)
        storage.actions.copy_(torch.stack(self._labels))
        self._labels.clear()
        for model in models:
            model.update_normalization(storage.observations.flatten(0, 1))
        recurrent = any(model.is_recurrent for model in models)
        if not recurrent:
            self._remember(
                {name: storage.observations[name] for name in ppo.actor.obs_groups}, storage.actions
            )
        batches = (
            storage.recurrent_mini_batch_generator if recurrent else storage.mini_batch_generator
        )
        count = min(_MINI_BATCHES, storage.num_envs)
        optimizer = torch.optim.Adam(
            [weight for model in models for weight in model.parameters()], fused=True
        )
        for step, batch in enumerate(batches(count, _EPOCHS)):
            optimizer.param_groups[0]["lr"] = (
                _LEARNING_RATE * math.sin(math.pi * (step + 0.5) / (count * _EPOCHS)) ** 2
            )
            seen, labels = (
                (batch.observations, batch.actions)
                if recurrent
                else self._recall(len(batch.actions))
            )
            actions = ppo.actor(seen, masks=batch.masks, hidden_state=batch.hidden_states[0])
            values = ppo.critic(
                batch.observations, masks=batch.masks, hidden_state=batch.hidden_states[1]
            )
            losses = {
                "warm_start": smooth_l1_loss(actions, labels, beta=0.1),
                "value": mse_loss(values, batch.returns),
            }
            optimizer.zero_grad()
            (losses["warm_start"] + losses["value"]).backward()
            if ppo.is_multi_gpu:
                ppo.reduce_parameters()
            optimizer.step()
        storage.clear()
        return {name: loss.item() for name, loss in losses.items()}

    def _remember(self, observations: dict[str, Tensor], labels: Tensor) -> None:
        for name, rollout in (observations | {_LABELS: labels}).items():
            new = rollout.flatten(0, 1)
            old = self.lessons.get(name, new[:0])[-(_ROLLOUTS_KEPT - 1) * len(new) :]
            self.lessons[name] = torch.cat([old.to(new.device), new])

    def _recall(self, count: int) -> tuple[TensorDict, Tensor]:
        labels = self.lessons[_LABELS]
        chosen = torch.randint(len(labels), (count,), device=labels.device)
        seen = {name: values[chosen] for name, values in self.lessons.items() if name != _LABELS}
        return TensorDict(seen, batch_size=[count]), labels[chosen]
