"""Symmetry augmentation: rsl_rl's PPO also learns from the mirror images of what it collects."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from rsl_rl.extensions import Symmetry
from tensordict import TensorDict
from torch import Tensor

from tenonlab.base.notices import warn_once
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.mdp.mirror import Mirror, judging_terms
from tenonlab.sim.mirror import NotSymmetricError, Plane
from tenonlab_rl.agent_cfg import AgentCfg

_STOCK_PACKAGES = ("tenonlab.", "tenonlab_tasks.")


class Image(NamedTuple):
    """The matrices that take a batch to one of its mirror images, from the right."""

    observations: dict[str, Tensor]
    actions: Tensor

    def then(self, other: Self) -> "Image":
        groups = {name: own @ other.observations[name] for name, own in self.observations.items()}
        return Image(groups, self.actions @ other.actions)


class Augmentation(Symmetry):
    """Appends one mirror image, drawn anew, to each mini-batch. More would slow the update."""

    def __init__(self, images: Sequence[Image]) -> None:
        super().__init__(None, self._with_image, use_data_augmentation=True)
        self._images = images

    def compute_loss(self, *_: object) -> Tensor:
        """rsl_rl would run the actor once more, for a mirror loss that it only logs."""
        return torch.zeros(())

    def _with_image(self, env: None, obs: TensorDict, actions: Tensor) -> tuple[TensorDict, Tensor]:
        image = self._images[int(torch.randint(len(self._images), (), device="cpu"))]
        groups = {
            name: torch.cat([values, values @ image.observations[name]])
            for name, values in obs.items()
        }
        actions = torch.cat([actions, actions @ image.actions])
        return TensorDict(groups, batch_size=[len(actions)]), actions


def augmentation(
    env: ManagerBasedRLEnv, cfg: AgentCfg, groups: Sequence[str]
) -> Augmentation | None:
    """For the planes of `agent.mirror`. One in which the task has no image gets a warning.

    Args:
        env: The env that is learnt in.
        cfg: The `agent` keys.
        groups: The observation groups that the learner reads.
    """
    images: list[Image] = []
    for plane in dict.fromkeys(cfg.mirror):
        try:
            image = _image(env, cfg, groups, plane)
        except NotSymmetricError as error:
            warn_once(
                f"agent.mirror: {plane} is left out, since {error}. "
                "Mend that, or take the plane out of agent.mirror."
            )
            continue
        images += [image, *(earlier.then(image) for earlier in images)]
    if not images:
        if cfg.mirror:
            warn_once(
                "agent.mirror: no plane is left, so this run learns more slowly. The stock tasks' "
                "max_iterations count on mirror images: double it, unless you have set your own."
            )
        return None
    own = [term.key for term in judging_terms(env) if not term.cfg.func.startswith(_STOCK_PACKAGES)]
    if own:
        warn_once(
            f"agent.mirror: {' and '.join(own)} must give a state and its mirror image the same "
            "value. If not, set agent.mirror=[]."
        )
    return Augmentation(images)


def _image(env: ManagerBasedRLEnv, cfg: AgentCfg, groups: Sequence[str], plane: Plane) -> Image:
    if cfg.is_recurrent:
        raise NotSymmetricError("rsl_rl cannot mirror a recurrent network's state")
    if cfg.algorithm.get("symmetry_cfg"):
        raise NotSymmetricError("agent.algorithm.symmetry_cfg takes its place")
    mirror = Mirror(env, plane)
    like = env.action_manager.action
    observations = {name: like.new_tensor(mirror.observations(name)) for name in groups}
    return Image(observations, like.new_tensor(mirror.actions()))
