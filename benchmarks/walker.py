"""Train the walker with the default settings, then measure its tracking, its falls and its gait.

    python -m benchmarks.walker [--seed N] [--run_dir DIR]   # trains first, which takes some minutes
    python -m benchmarks.walker --checkpoint DIR             # measures a finished run

Noise, pushes and randomisation are on throughout. The first row is the task as it is, and the targets apply to it.
The other rows hold the command in a narrow range, or redraw it more often, up to a navigation policy's rate.
"""

import argparse
import tempfile
from functools import partial

from tenonlab_cli.main import prepare_process

TARGETS = "at most 0.20 m/s, 0.20 rad/s and 2% falls, within 4,000,000 env steps"
COMMAND = "task.commands.base_velocity"


def within(x=(0, 0), y=(0, 0), yaw=(0, 0)):
    ranges = f"{{lin_vel_x: {list(x)}, lin_vel_y: {list(y)}, ang_vel_z: {list(yaw)}}}"
    return [f"{COMMAND}.params={{rel_standing_envs: 0, ranges: {ranges}}}"]


CASES = {
    "Forward, 1 m/s": within(x=(1, 1)),
    "Left, 1 m/s": within(y=(1, 1)),
    "On the spot, 1 rad/s": within(yaw=(1, 1)),
    "Small, ±0.15": within(*[(-0.15, 0.15)] * 3),
    "Standing": within(),
    "Redrawn every 2 to 10 s": [f"{COMMAND}.resampling_time_range=[2.0, 10.0]"],
    "Redrawn at 5 Hz": [f"{COMMAND}.resampling_time_range=[0.2, 0.2]"],
}


class Gait:
    """Watches the feet. In a trot, one diagonal pair is down while the other is up."""

    def __init__(self):
        self.steps = self.trotting = self.swings = self.lift = self.flight = 0.0

    def begin(self, env):
        self._sensor, self._robot = env.scene["contact_forces"], env.scene["robot"]
        names = ["LF_FOOT", "RH_FOOT", "RF_FOOT", "LH_FOOT"]
        self._sensed, self._feet = (
            owner.find("body", names, True) for owner in (self._sensor, self._robot)
        )
        self._peak = env.sim.qpos.new_zeros(env.num_envs, 4)

    def step(self, env):
        down = self._sensor.current_contact_time[:, self._sensed] > 0
        landed = self._sensor.first_contact(env.step_dt)[:, self._sensed]
        height = self._robot.data.body_pos_w[:, self._feet, 2]
        counted = (
            env.episode_length_buf > 1 / env.step_dt
        )  # The first second holds the drop from the start.
        landed &= counted[:, None]
        self.steps += float(counted.sum())
        self.trotting += float(
            (counted & (down[:, :2].sum(1).sub(down[:, 2:].sum(1)).abs() == 2)).sum()
        )
        self.swings += float(landed.sum())
        self.lift += float((self._peak.maximum(height) - height)[landed].sum())
        self.flight += float(self._sensor.last_air_time[:, self._sensed][landed].sum())
        self._peak = self._peak.maximum(height) * ~down

    def end(self, env):
        pass

    def cells(self):
        swings = max(self.swings, 1)
        return f"{self.trotting / self.steps:.0%} | {100 * self.lift / swings:.1f} | {self.flight / swings:.2f}"


def report(run, episodes):
    from tenonlab_rl.cfg import check_run
    from tenonlab_rl.checkpoint import Checkpoint
    from tenonlab_rl.evaluation import evaluate
    from tenonlab_rl.policy import ActorPolicy

    checkpoint = Checkpoint(run)
    cfg, progress = check_run(checkpoint.config)[0], checkpoint.contents["progress"]
    policy = partial(ActorPolicy, cfg=cfg.agent, weights=checkpoint.contents["actor_state_dict"])
    steps, seconds = progress["env_steps"], progress["train_seconds"]
    print(
        f"{steps:,} env steps in {seconds:.0f} s ({steps / seconds:,.0f} a second). Targets: {TARGETS}.\n"
    )
    print(
        "| Commands | Episodes | Error (m/s) | Error (rad/s) | Falls | Time on a diagonal | Lift (cm) | Swing (s) |"
    )
    print("| --- " + "| ---: " * 7 + "|")
    for name, overrides in ({"The task's": []} | CASES).items():
        count, gait = max(1, episodes // 16) if overrides else episodes, Gait()
        got = evaluate(checkpoint.config, policy, count, cfg.seed, [gait], overrides=overrides)
        scores = f"{got['lin_vel_error']:.3f} | {got['ang_vel_error']:.3f} | {got['fall_rate']:.1%}"
        print(f"| {name} | {got['episodes']} | {scores} | {gait.cells()} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--checkpoint")
    parser.add_argument("--run_dir")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=512)
    args = parser.parse_args()
    prepare_process()
    from tenonlab.config.compose import compose
    from tenonlab_rl.train import train

    with tempfile.TemporaryDirectory() as scratch:
        run = args.checkpoint or args.run_dir or f"{scratch}/run"
        if not args.checkpoint:
            train(compose(["task=velocity", f"seed={args.seed}"]).merge({"run_dir": run}))
        report(run, args.episodes)


if __name__ == "__main__":
    main()
