"""An env's steps a second, beside those at an earlier commit.

    python -m benchmarks.env_against_release [--commit 2c07e26] [--task velocity] [--num_envs 1024]

Each has a process of its own, and they take turns of a few steps. The actions are random, and
episodes end at staggered times.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack

from benchmarks.against_release import ROOT, unpack

STEPS = 5  # in a turn
WARM_UP = 5  # turns
STEPPER = f"""
import sys, time
from tenonlab_cli.main import prepare_process
prepare_process()
import torch, tenonlab
torch.manual_seed(0)
with tenonlab.make(sys.argv[1], int(sys.argv[2])) as env, torch.inference_mode():
    env.episode_length_buf.random_(env.max_episode_length)
    for _ in sys.stdin:
        actions = 0.4 * torch.randn({STEPS}, *env.action_space.shape)
        began = time.perf_counter()
        for action in actions:
            env.step(action)
        print(time.perf_counter() - began, flush=True)
"""


def take_turn(stepper: subprocess.Popen) -> float:
    print(file=stepper.stdin, flush=True)
    return float(stepper.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commit", default="2c07e26")
    parser.add_argument("--task", default="velocity")
    parser.add_argument("--num_envs", type=int, default=1024)
    parser.add_argument("--turns", type=int, default=40)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        steppers = []
        for checkout in (unpack(args.commit, scratch), ROOT):
            stepper = subprocess.Popen(
                [sys.executable, "-c", STEPPER, args.task, str(args.num_envs)],
                env=os.environ | {"PYTHONPATH": str(checkout / "source")},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            steppers.append(stack.enter_context(stepper))
        turns = [[take_turn(each) for each in steppers] for _ in range(WARM_UP + args.turns)]
    steps = args.turns * STEPS * args.num_envs
    old, new = (steps / sum(seconds) for seconds in zip(*turns[WARM_UP:], strict=True))
    print(f"{old:,.0f} steps a second at {args.commit} and {new:,.0f} now: {new / old:.2f} times.")


if __name__ == "__main__":
    main()
