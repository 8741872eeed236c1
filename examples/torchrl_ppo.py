"""Train a task with TorchRL's own PPO loss: `python examples/torchrl_ppo.py [TASK] [key=value ...]`."""

import sys
from collections.abc import Iterator

import torch
from tensordict import TensorDictBase
from torchrl.collectors import Collector
from torchrl.modules import MLP, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import tenonlab
from tenonlab_rl.torchrl import TorchRLEnv, make_actor


def train(
    env: TorchRLEnv, iterations: int, steps: int = 24, width: int = 128
) -> Iterator[TensorDictBase]:
    """Yield each batch of `steps` steps per env, after learning from it."""
    actor = make_actor(env, hidden_dims=(width, width))
    value = MLP(
        env.observation_spec["policy"].shape[-1], 1, num_cells=[width, width], device=env.device
    )
    critic = ValueOperator(value, in_keys=["policy"])
    advantage = GAE(gamma=0.99, lmbda=0.95, value_network=critic, device=env.device)
    loss = ClipPPOLoss(actor, critic, entropy_bonus=False, normalize_advantage=True)
    optimizer = torch.optim.Adam(loss.parameters(), lr=1e-3)

    frames = steps * env.batch_size.numel()
    sizes = {"frames_per_batch": frames, "total_frames": iterations * frames}
    for batch in Collector(env, actor, auto_register_policy_transforms=False, **sizes):
        with torch.no_grad():
            samples = advantage(batch).reshape(-1)
        for _ in range(4):
            for rows in torch.randperm(frames, device=env.device).chunk(4):
                losses = loss(samples[rows])
                optimizer.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"]).backward()
                torch.nn.utils.clip_grad_norm_(loss.parameters(), 1.0)
                optimizer.step()
        yield batch


if __name__ == "__main__":
    task, *overrides = sys.argv[1:] or ["ant"]
    with tenonlab.make(task, overrides=overrides) as tenon:
        torch.manual_seed(tenon.cfg.seed)
        batches = train(TorchRLEnv(tenon, native_autoreset=True), tenon.config["max_iterations"])
        for iteration, batch in enumerate(batches):
            print(f"iteration {iteration:4d}   mean reward {batch['next', 'reward'].mean():.4f}")
