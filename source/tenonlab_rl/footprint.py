"""Whether a learner fits into main memory. On a GPU, the device's own allocator says so at once."""

from itertools import pairwise

from tenonlab.base.resources import require_memory
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_rl.agent_cfg import AgentCfg

_BYTES_PER_NUMBER = 4
_COPIES_OF_A_WEIGHT = 5  # itself, its gradient, Adam's two moments and a checkpoint's
_PER_ACTION = 3  # numbers in a rollout: the action, and its distribution's mean and deviation


def require_room_for_learner(env: ManagerBasedRLEnv, cfg: AgentCfg) -> None:
    if env.device.type != "cpu":
        return
    observed = env.observation_manager.groups
    sizes = {name: group.size for name, group in observed.items()}
    samples = env.num_envs * cfg.num_steps_per_env
    used = {group for groups in cfg.obs_groups.values() for group in groups}
    per_sample = sum(sizes[group] for group in used)
    per_sample += _PER_ACTION * env.action_manager.total_action_dim
    what = f"a rollout of {cfg.num_steps_per_env:,} steps in {env.num_envs:,} envs"
    require_memory(samples * per_sample * _BYTES_PER_NUMBER, "agent.num_steps_per_env", what)

    for name, network in (("actor", cfg.actor), ("critic", cfg.critic)):
        # An image reaches these layers only through an encoder, which shrinks it.
        rows = [group for group in cfg.obs_groups[name] if len(observed[group].shape) == 1]
        inputs = sum(sizes[group] for group in rows)
        widths = [inputs if width == -1 else width for width in network.get("hidden_dims", ())]
        weights = sum(before * after for before, after in pairwise([inputs, *widths]))
        activations = sum(widths) * samples / cfg.algorithm.get("num_mini_batches", 4)
        needed = (weights * _COPIES_OF_A_WEIGHT + activations) * _BYTES_PER_NUMBER
        require_memory(needed, f"agent.{name}.hidden_dims", "training this network")
