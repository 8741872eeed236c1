"""A trained actor as a policy: deterministic, and called in the same way as a task's baselines."""

from collections.abc import Mapping

import torch
from rsl_rl.models import MLPModel
from rsl_rl.utils import resolve_class
from torch import Tensor

from tenonlab.base.errors import FileError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_rl.agent_cfg import AgentCfg
from tenonlab_rl.networks import require_fitting_model


class ActorPolicy:
    """A copy of an actor, which leaves a learner's recurrent state and random stream alone.

    Args:
        env: The env that it will act in.
        cfg: The `agent` keys that it was trained with.
        weights: The actor's `state_dict`, normaliser included.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, cfg: AgentCfg, weights: Mapping[str, Tensor]
    ) -> None:
        require_fitting_model(env, cfg, "actor")
        model_class, options = resolve_class(cfg.actor)
        num_actions = env.action_manager.total_action_dim
        # Building a network draws its first weights.
        with torch.random.fork_rng(devices=[]), env.building():
            obs = env.get_observations()
            actor = model_class(obs, cfg.obs_groups, "actor", num_actions, **options)
            self.actor: MLPModel = actor.to(env.device).eval()
            load_weights(self.actor, weights, "actor")

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """The mean action for the env's current observations, (num_envs, actions)."""
        return self.actor(env.get_observations())

    def reset(self, mask: Tensor) -> None:
        """Clear the recurrent state of the envs in a boolean mask, (num_envs,)."""
        self.actor.reset(mask)


def load_weights(model: torch.nn.Module, weights: Mapping[str, Tensor], name: str) -> None:
    """Load all of the network `name`, actor or critic, or say how the saved one differs."""
    if mismatch := first_mismatch(model, weights):
        raise FileError(
            f"The checkpoint's {name} {mismatch}. "
            f"Use the observations, sensors, actions and agent.{name} it was trained with."
        )
    if bad := first_not_finite(weights):
        raise FileError(
            f"The checkpoint's {name} has NaN or infinite weights in '{bad}'. "
            "Name an earlier file in its run's checkpoints folder."
        )
    model.load_state_dict(weights)


def first_mismatch(model: torch.nn.Module, weights: Mapping[str, Tensor]) -> str | None:
    """How some weights differ in shape from a network's, if they do, as the end of a sentence."""
    wanted = _shapes(model.state_dict())
    found = _shapes(weights)
    for key in wanted | found:
        if wanted.get(key) != found.get(key):
            return (
                f"has {found.get(key, 'nothing')} for '{key}', "
                f"and this config needs {wanted.get(key, 'nothing')}"
            )
    return None


def first_not_finite(weights: Mapping[str, Tensor]) -> str | None:
    """The name of a tensor that holds NaN or an infinity, if there is one."""
    return next((key for key, value in weights.items() if not value.isfinite().all()), None)


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, list[int]]:
    return {key: list(value.shape) for key, value in weights.items()}
