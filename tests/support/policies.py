"""Untrained actors for the tests of exports and of the pre-trained policy action."""

import torch
from rsl_rl.models import MLPModel, RNNModel
from tensordict import TensorDict


def make_actor(env, kind="mlp", groups=("policy",), distribution="GaussianDistribution"):
    """An actor with random weights, whose normaliser was updated under inference mode, as in training."""
    torch.manual_seed(0)
    obs = TensorDict(env.get_observations(), [env.num_envs])
    arguments = obs, {"actor": list(groups)}, "actor", env.action_manager.total_action_dim, [16, 16], "elu", True
    options = {"distribution_cfg": {"class_name": distribution}}
    if kind == "mlp":
        actor = MLPModel(*arguments, **options)
    else:
        actor = RNNModel(*arguments, **options, rnn_type=kind, rnn_hidden_dim=8, rnn_num_layers=2)
    with torch.inference_mode():
        actor.update_normalization(random_obs(env, 64).apply(lambda value: 0.5 * value + 0.3))
    return actor


def random_obs(env, batch):
    groups = env.observation_manager.groups
    return TensorDict({name: torch.randn(batch, group.size) for name, group in groups.items()}, [batch])
