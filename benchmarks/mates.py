"""Whether the plugs that a policy seats by turning hold a pull, and how far the wrist goes.

    python -m benchmarks.mates RUN [--episodes 64]

Each episode is played to its end. The hand then pulls upwards with 10 N for a second, while it
circles sideways. A plug holds if it has then risen by less than half a pitch, or 1 mm in a bayonet.
"""

import argparse
import math

import torch

from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import Evaluator
from tenonlab_rl.policy import ActorPolicy
from tenonlab_tasks.assembly.mdp.actions import action_mapping
from tenonlab_tasks.assembly.mdp.success import seated

PULL = 10.0  # N
SIDEWAYS = 2.0  # N
BAYONET_RISE = 1e-3  # m


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run")
    parser.add_argument("--episodes", type=int, default=64)
    args = parser.parse_args()

    checkpoint = Checkpoint(args.run)
    run, task = check_run(checkpoint.config)
    if "plug" not in task.actions:
        parser.error("the pull needs the step action. Give a run under standard or hard.")
    with Evaluator(checkpoint.config, args.episodes, seed=1) as evaluator, torch.inference_mode():
        env = evaluator.env
        policy = ActorPolicy(env, run.agent, checkpoint.contents["actor_state_dict"])
        parts = env.scene["parts"]
        wrist = torch.zeros(2)
        for _ in range(env.max_episode_length):
            env.step(policy(env))
            now = torch.stack([env.sim.qpos[:, 6], env.sim.qvel[:, 6]])
            wrist = wrist.maximum(now.abs().amax(dim=1))
        was_seated = seated(env)
        before = parts.offset[:, 2].clone()

        stiffness = env.scene["sensor_model"].stiffness[0]
        for step in range(round(1 / env.step_dt)):
            force = [SIDEWAYS * math.cos(step), SIDEWAYS * math.sin(step), PULL, 0, 0, 0]
            moves = action_mapping(env, "plug").action_for(torch.tensor(force) / stiffness)
            env.step(torch.cat([moves, torch.zeros(1)]).expand(env.num_envs, -1))
        most = parts.per_env(lambda each: each.route.pitch / 2 or BAYONET_RISE)
        holds = parts.offset[:, 2] - before < most

    print(f"seated {int(was_seated.sum())} of {len(holds)}")
    print(f"of those, hold {PULL:g} N: {int((holds & was_seated).sum())}")
    print(f"last joint: up to {wrist[0]:.2f} rad and {wrist[1]:.2f} rad/s")


if __name__ == "__main__":
    main()
