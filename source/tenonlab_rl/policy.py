"""A trained actor as a policy: deterministic, and of the same shape as a task's baselines."""

from collections.abc import Mapping

import torch
from rsl_rl.utils import resolve_class
from torch import Tensor

from tenonlab.base.errors import FileError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_rl.cfg import AgentCfg


class ActorPolicy:
    """A copy of the actor, so that evaluating it touches neither a learner's recurrent state nor its random stream."""

    def __init__(
        self, env: ManagerBasedRLEnv, cfg: AgentCfg, weights: Mapping[str, Tensor]
    ) -> None:
        model, options = resolve_class(cfg.actor)
        with torch.random.fork_rng(devices=[]), env.building():
            actions = env.action_manager.action.shape[1]
            self.actor = (
                model(env.get_observations(), cfg.obs_groups, "actor", actions, **options)
                .to(env.device)
                .eval()
            )
            load_weights(self.actor, weights, "actor")

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        return self.actor(env.get_observations())

    def reset(self, mask: Tensor) -> None:
        self.actor.reset(mask)


def load_weights(model: torch.nn.Module, weights: Mapping[str, Tensor], name: str) -> None:
    """Load all of a network, or say how the saved one differs."""
    wanted, found = (
        {key: list(value.shape) for key, value in table.items()}
        for table in (model.state_dict(), weights)
    )
    for key in wanted | found:
        if wanted.get(key) != found.get(key):
            raise FileError(
                f"The checkpoint's {name} has {found.get(key, 'nothing')} for '{key}', and this config needs "
                f"{wanted.get(key, 'nothing')}. Use the observations, actions and agent.{name} it was trained with."
            )
    model.load_state_dict(weights)
