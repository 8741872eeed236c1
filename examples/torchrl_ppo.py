"""Train a task with TorchRL's own PPO loss.

python examples/torchrl_ppo.py [TASK] [key=value ...]
"""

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

EPOCHS = 4  # passes over each batch
MINIBATCHES = 4  # in each pass
LEARNING_RATE = 1e-3
MAX_GRAD_NORM = 1.0


def train(
    env: TorchRLEnv, iterations: int, steps: int = 24, width: int = 128
) -> Iterator[TensorDictBase]:
    """Run PPO.

    Args:
        env: The task.
        iterations: How many batches to collect and learn from.
        steps: Control steps of each env in a batch.
        width: Units in each of the networks' two hidden layers.

    Yields:
        Each batch, of shape (num_envs, steps), after learning from it.
    """
    actor = make_actor(env, hidden_dims=(width, width))
    observation_size = env.observation_spec["policy"].shape[-1]
    value = MLP(observation_size, 1, num_cells=[width, width], device=env.device)
    critic = ValueOperator(value, in_keys=["policy"])
    advantage = GAE(gamma=0.99, lmbda=0.95, value_network=critic, device=env.device)
    loss = ClipPPOLoss(actor, critic, entropy_bonus=False, normalize_advantage=True)
    optimizer = torch.optim.Adam(loss.parameters(), lr=LEARNING_RATE)

    frames = steps * env.batch_size.numel()
    collector = Collector(
        env,
        actor,
        frames_per_batch=frames,
        total_frames=iterations * frames,
        auto_register_policy_transforms=False,
    )
    for batch in collector:
        with torch.no_grad():
            samples = advantage(batch).reshape(-1)
        for _ in range(EPOCHS):
            for rows in torch.randperm(frames, device=env.device).chunk(MINIBATCHES):
                losses = loss(samples[rows])
                optimizer.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"]).backward()
                torch.nn.utils.clip_grad_norm_(loss.parameters(), MAX_GRAD_NORM)
                optimizer.step()
        yield batch


if __name__ == "__main__":
    task = sys.argv[1] if len(sys.argv) > 1 else "ant"
    with tenonlab.make(task, overrides=sys.argv[2:]) as task_env:
        torch.manual_seed(task_env.cfg.seed)
        env = TorchRLEnv(task_env, native_autoreset=True)
        for iteration, batch in enumerate(train(env, task_env.config["max_iterations"])):
            print(f"iteration {iteration:4d}   mean reward {batch['next', 'reward'].mean():.4f}")
