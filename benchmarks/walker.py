"""Train the walker with the default settings, then measure its tracking, its falls and its gait.

    python -m benchmarks.walker [--seed N] [--run_dir DIR]   # trains first, for some minutes
    python -m benchmarks.walker --checkpoint DIR             # measures a finished run

Noise, pushes and domain randomisation are on throughout. The first row is the task as it is, and
the targets apply to it. The other rows hold the command in a narrow range, or redraw it more often,
up to a navigation policy's rate.
"""

import argparse
import tempfile
from functools import partial

from tenonlab.observer import Observer
from tenonlab_cli._process import prepare_process

TARGETS = "at most 0.20 m/s, 0.20 rad/s and 1% falls"
COMMAND = "task.commands.base_velocity"
FEET = ["LF_FOOT", "RH_FOOT", "RF_FOOT", "LH_FOOT"]  # One diagonal, then the other.
SETTLING_TIME = 1.0  # s; an episode begins with a drop, which is no part of the gait
SMALL = (-0.15, 0.15)  # m/s and rad/s


def within(x=(0, 0), y=(0, 0), yaw=(0, 0)):
    ranges = f"{{lin_vel_x: {list(x)}, lin_vel_y: {list(y)}, ang_vel_z: {list(yaw)}}}"
    return [f"{COMMAND}.params={{rel_standing_envs: 0, ranges: {ranges}}}"]


CASES = {
    "The task's": [],
    "Forward, 1 m/s": within(x=(1, 1)),
    "Left, 1 m/s": within(y=(1, 1)),
    "On the spot, 1 rad/s": within(yaw=(1, 1)),
    "Small, ±0.15": within(x=SMALL, y=SMALL, yaw=SMALL),
    "Standing": within(),
    "Redrawn every 2 to 10 s": [f"{COMMAND}.resampling_time_range=[2.0, 10.0]"],
    "Redrawn at 5 Hz": [f"{COMMAND}.resampling_time_range=[0.2, 0.2]"],
}


class Gait(Observer):
    """Measures the feet's motion. In a trot, one diagonal pair is down while the other is up."""

    def __init__(self):
        self.steps = 0.0
        self.trotting_steps = 0.0
        self.swings = 0.0
        self.total_lift = 0.0  # m
        self.total_air_time = 0.0  # s

    def begin(self, env):
        self._sensor = env.scene["contact_forces"]
        self._robot = env.scene["robot"]
        self._sensed_feet = self._sensor.find("body", FEET, preserve_order=True)
        self._robot_feet = self._robot.find("body", FEET, preserve_order=True)
        self._peak_height = env.sim.qpos.new_zeros(env.num_envs, len(FEET))

    def step(self, env):
        settled = env.episode_length_buf > SETTLING_TIME / env.step_dt
        down = self._sensor.current_contact_time[:, self._sensed_feet] > 0
        on_one_diagonal = (down[:, :2].sum(1) - down[:, 2:].sum(1)).abs() == 2
        self.steps += float(settled.sum())
        self.trotting_steps += float((settled & on_one_diagonal).sum())

        landed = self._sensor.first_contact(env.step_dt)[:, self._sensed_feet] & settled[:, None]
        height = self._robot.data.body_pos_w[:, self._robot_feet, 2]
        peak_height = self._peak_height.maximum(height)
        air_time = self._sensor.last_air_time[:, self._sensed_feet]
        self.swings += float(landed.sum())
        self.total_lift += float((peak_height - height)[landed].sum())
        self.total_air_time += float(air_time[landed].sum())
        self._peak_height = peak_height * ~down

    def cells(self):
        if not self.steps:  # No episode outlasted the settling time.
            return ["n/a"] * 3
        swings = max(self.swings, 1)
        return [
            f"{self.trotting_steps / self.steps:.0%}",
            f"{100 * self.total_lift / swings:.1f}",
            f"{self.total_air_time / swings:.2f}",
        ]


def report(run, episodes):
    from tenonlab_rl.cfg import check_run
    from tenonlab_rl.checkpoint import Checkpoint
    from tenonlab_rl.evaluation import evaluate
    from tenonlab_rl.policy import ActorPolicy

    checkpoint = Checkpoint(run)
    cfg, _ = check_run(checkpoint.config)
    policy = partial(ActorPolicy, cfg=cfg.agent, weights=checkpoint.contents["actor_state_dict"])
    steps = checkpoint.contents["progress"]["env_steps"]
    seconds = checkpoint.contents["progress"]["train_seconds"]
    speed = steps / seconds if steps else 0
    print(f"{steps:,} env steps in {seconds:.0f} s ({speed:,.0f} a second). Targets: {TARGETS}.\n")
    print(
        "| Commands | Episodes | Error (m/s) | Error (rad/s) | Falls "
        "| Time on a diagonal | Lift (cm) | Swing (s) |"
    )
    print("| --- " + "| ---: " * 7 + "|")
    for name, overrides in CASES.items():
        count = max(1, episodes // 16) if overrides else episodes
        gait = Gait()
        results = evaluate(checkpoint.config, policy, count, cfg.seed, [gait], overrides=overrides)
        cells = [
            name,
            str(results["episodes"]),
            f"{results['lin_vel_error']:.3f}",
            f"{results['ang_vel_error']:.3f}",
            f"{results['fall_rate']:.1%}",
            *gait.cells(),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--checkpoint")
    parser.add_argument("--run_dir")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=512)
    args = parser.parse_args()
    prepare_process()  # Before anything imports torch.
    from tenonlab.config.compose import compose
    from tenonlab_rl.train import train

    with tempfile.TemporaryDirectory() as scratch:
        run = args.checkpoint or args.run_dir or f"{scratch}/run"
        if not args.checkpoint:
            config = compose(["task=velocity", f"seed={args.seed}"])
            train(config.merge({"run_dir": run}))
        report(run, args.episodes)


if __name__ == "__main__":
    main()
