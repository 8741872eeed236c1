"""The rough walker on each kind of ground, the flat walker beside it, and the two envs' speeds.

    python -m benchmarks.rough crossed RUN ...  [--episodes 512]
    python -m benchmarks.rough flat [--episodes 512]
    python -m benchmarks.rough speed [--num_envs 1024]

`flat` plays the walker that navigation ships with, blind and on the ideal motors that it learnt on.
"""

import argparse
import time
from collections import Counter
from functools import partial

from tenonlab.observer import Observer
from tenonlab_cli._process import prepare_process

KINDS = ("stairs_up", "stairs_down", "boxes", "slope_up", "slope_down")
FLAT_WALKER = "package://tenonlab_tasks/navigation/walker.pt"
SCALED = [
    "base_lin_vel",
    "base_ang_vel",
    "projected_gravity",
    "velocity_commands",
    "joint_pos",
    "joint_vel",
    "actions",
    "gait_clock",
]
AS_THE_FLAT_WALKER_LEARNT = [
    "robot=anymal_c",
    "task.gait_frequency=1.8",
    "task.events.motor_limits=null",
    "task.observations.policy.terms.height_scan=null",
    *(f"task.observations.policy.terms.{name}.scale=1.0" for name in SCALED),
]
STEPS = 5  # in a turn
TURNS = 30
WARM_UP = 10  # turns


class ByKind(Observer):
    """Counts each env's first episode under its kind of tile."""

    def __init__(self):
        self.episodes = Counter()
        self.crossed = Counter()

    def begin(self, env):
        terrain = env.scene.terrain
        self._kinds = [terrain.kinds[column] for column in terrain.terrain_types.tolist()]
        self._running = set(range(env.num_envs))

    def step(self, env):
        crossed = env.metrics_manager.get_term("crossed")
        for index in self._running & set(env.termination_manager.dones.nonzero()[:, 0].tolist()):
            self._running.remove(index)
            self.episodes[self._kinds[index]] += 1
            self.crossed[self._kinds[index]] += float(crossed[index])


def print_row(name, config, policy, episodes):
    from tenonlab_rl.evaluation import evaluate

    counts = ByKind()
    scores = evaluate(config, policy, episodes, config.resolved["seed"], [counts])
    shares = [counts.crossed[kind] / counts.episodes[kind] for kind in KINDS]
    cells = [f"{value:.3f}" for value in (scores["crossed"], *shares, scores["fall_rate"])]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def crossed(args):
    import torch

    from tenonlab.base.files import locate
    from tenonlab.config.compose import compose
    from tenonlab_rl.cfg import check_run
    from tenonlab_rl.checkpoint import Checkpoint
    from tenonlab_rl.policy import ActorPolicy

    print(f"| Walker | `crossed` | {' | '.join(KINDS)} | Falls |\n| --- {'| ---: ' * 7}|")
    for run in args.runs:
        checkpoint = Checkpoint(run)
        agent = check_run(checkpoint.config)[0].agent
        policy = partial(ActorPolicy, cfg=agent, weights=checkpoint.contents["actor_state_dict"])
        print_row(run, checkpoint.config, policy, args.episodes)
    if args.what == "flat":
        network = torch.jit.load(locate(FLAT_WALKER))

        def walk(env):
            return network(env.get_observations()["policy"])

        config = compose(["task=velocity_rough", *AS_THE_FLAT_WALKER_LEARNT])
        print_row("The flat walker", config, lambda env: walk, args.episodes)


def speed(args):
    import torch

    import tenonlab

    torch.manual_seed(0)
    envs = [tenonlab.make(task, args.num_envs) for task in ("velocity", "velocity_rough")]
    seconds = [0.0, 0.0]
    for env in envs:  # Spread over the tiles, as in training, and not only on their platforms.
        reset = env.event_manager.get_term_cfg("reset_base")
        reset.params["pose_range"] |= {"x": [-3.0, 3.0], "y": [-3.0, 3.0]}
        env.event_manager.set_term_cfg("reset_base", reset)
        env.reset()
        env.episode_length_buf.random_(env.max_episode_length)
    for turn in range(WARM_UP + TURNS):
        actions = 0.4 * torch.randn(STEPS, *envs[0].action_space.shape)
        for index, env in enumerate(envs):
            began = time.perf_counter()
            for action in actions:
                env.step(action)
            seconds[index] += (time.perf_counter() - began) * (turn >= WARM_UP)
    flat, rough = (TURNS * STEPS * args.num_envs / each for each in seconds)
    print(f"{flat:,.0f} steps a second on the flat, and {rough:,.0f} on rough: {rough / flat:.2f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["crossed", "flat", "speed"])
    parser.add_argument("runs", nargs="*")
    parser.add_argument("--episodes", type=int, default=512)
    parser.add_argument("--num_envs", type=int, default=1024)
    args = parser.parse_args()
    prepare_process()  # Before anything imports torch.
    (speed if args.what == "speed" else crossed)(args)


if __name__ == "__main__":
    main()
