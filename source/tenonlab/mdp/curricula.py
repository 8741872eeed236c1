"""Curriculum terms. Each runs at a reset, with a `mask` of the envs whose episodes have ended."""

from torch import Tensor

from tenonlab.base.tape import between_graphs
from tenonlab.env import ManagerBasedRLEnv


@between_graphs
def modify_reward_weight(
    env: ManagerBasedRLEnv, mask: Tensor, term_name: str, weight: float, num_steps: int
) -> float:
    """Give a reward a new weight in all envs, at the first reset after `num_steps` steps.

    Args:
        term_name: The reward's key in `task.rewards`.
        weight: Its new weight.
        num_steps: Control steps since the env was built. A step of the whole batch counts once.

    Returns:
        The weight in force, which is logged.
    """
    cfg = env.reward_manager.get_term_cfg(term_name)
    if env.common_step_counter > num_steps and cfg.weight != weight:
        cfg.weight = weight
        env.reward_manager.set_term_cfg(term_name, cfg)
    return cfg.weight
