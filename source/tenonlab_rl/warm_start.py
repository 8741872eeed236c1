"""A warm start: before PPO, the actor drives while it is taught what one of the task's baselines would have done."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import mse_loss, smooth_l1_loss

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.term import Term

_EPOCHS, _MINI_BATCHES, _LEARNING_RATE = 8, 8, 3e-3


class Tutor:
    """Labels a rollout as it is collected, then fits the actor to the labels and the critic to the returns.

    The labels are for the states that the actor's own mistakes lead to, so it also learns to recover from them.
    Nothing is kept from one rollout to the next, so a checkpoint needs nothing of it.
    """

    def __init__(self, env: ManagerBasedRLEnv, baseline: str) -> None:
        with env.building():
            self._baseline = Term(env, env.cfg.task.evaluation.baselines[baseline], f"warm_start.{baseline}")
            self.reset(torch.ones(env.num_envs, dtype=torch.bool, device=env.device))
        self._labels: list[Tensor] = []

    def label(self) -> None:
        self._labels.append(self._baseline())

    def reset(self, mask: Tensor) -> None:
        self._baseline.reset(mask)

    def teach(self, ppo: Any) -> dict[str, float]:
        """Learn from the rollout in `ppo.storage` in place of `ppo.update()`, and return the last losses."""
        storage, models = ppo.storage, (ppo.actor, ppo.critic)
        storage.actions.copy_(torch.stack(self._labels))
        self._labels.clear()
        for model in models:
            model.update_normalization(storage.observations.flatten(0, 1))
        recurrent = any(model.is_recurrent for model in models)
        batches = storage.recurrent_mini_batch_generator if recurrent else storage.mini_batch_generator
        count = min(_MINI_BATCHES, storage.num_envs)
        optimizer = torch.optim.Adam([weight for model in models for weight in model.parameters()], fused=True)
        for step, batch in enumerate(batches(count, _EPOCHS)):
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * math.sin(math.pi * (step + 0.5) / (count * _EPOCHS)) ** 2
            actions, values = (
                model(batch.observations, masks=batch.masks, hidden_state=hidden)
                for model, hidden in zip(models, batch.hidden_states, strict=True)
            )
            losses = {
                "warm_start": smooth_l1_loss(actions, batch.actions, beta=0.1),
                "value": mse_loss(values, batch.returns),
            }
            optimizer.zero_grad()
            (losses["warm_start"] + losses["value"]).backward()
            if ppo.is_multi_gpu:
                ppo.reduce_parameters()
            optimizer.step()
        storage.clear()
        return {name: loss.item() for name, loss in losses.items()}
