"""Curriculum terms."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv


def modify_reward_weight(
    env: ManagerBasedRLEnv, mask: Tensor, term_name: str, weight: float, num_steps: int
) -> float:
    """Give a reward a new weight at the first reset after `num_steps` steps. Logs the weight in force."""
    cfg = env.reward_manager.get_term_cfg(term_name)
    if env.common_step_counter > num_steps and cfg.weight != weight:
        cfg.weight = weight
        env.reward_manager.set_term_cfg(term_name, cfg)
    return cfg.weight
