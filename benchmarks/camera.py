"""Frames a second of the camera, its share of a step, and the time to build an env with it.

python -m benchmarks.camera [--num_envs 64] [key=value ...]
"""

import argparse
import statistics
import time

from tenonlab_cli._process import prepare_process

WRIST = (
    "body_name: fingertip, offset: {pos: [0.05, 0, -0.045], look_at: [0, 0, 0.15], up: [1, 0, 0]}"
)
HEAD = "offset: {pos: [0.6, 0, 0.05], look_at: [2, 0, -0.6]}"
ALL = "rgb, depth, instance_segmentation"
CASES = [
    ("lift", WRIST, 32, 32, "depth"),
    ("lift", WRIST, 64, 64, "depth"),
    ("lift", WRIST, 64, 64, ALL),
    ("lift", WRIST, 160, 120, ALL),
    ("assembly", WRIST, 64, 64, "depth"),
    ("velocity_rough", HEAD, 64, 64, "depth"),
]
ROUNDS = 15


def seconds(call, device):
    import torch

    wait = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    wait()
    began = time.perf_counter()
    call()
    wait()
    return time.perf_counter() - began


def measure(task, mount, width, height, data_types, num_envs, overrides):
    import torch

    import tenonlab

    params = (
        f"{mount}, width: {width}, height: {height}, data_types: [{data_types}], focal_length: 12"
    )
    camera = (
        f"task.scene.components.camera={{func: tenonlab.sim.sensors.Camera, params: {{{params}}}}}"
    )
    blind = tenonlab.make(task, num_envs, overrides)  # First, so that it pays for the imports.
    began = time.perf_counter()
    seeing = tenonlab.make(task, num_envs, [*overrides, camera])
    build = time.perf_counter() - began
    with blind, seeing:
        action = torch.zeros(blind.action_space.shape, device=blind.device)
        calls = [
            seeing.scene["camera"].sample,
            lambda: seeing.step(action),
            lambda: blind.step(action),
        ]
        rounds = [[seconds(call, blind.device) for call in calls] for _ in range(ROUNDS)]
    frame, step, blind_step = map(statistics.median, zip(*rounds, strict=True))
    cells = [f"`{task}`", f"{width} x {height}", data_types, f"{num_envs / frame:,.0f}"]
    print("|", " | ".join(cells), f"| {step / blind_step:.1f} | {build:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--num_envs", type=int, default=64)
    parser.add_argument("overrides", nargs="*")
    args = parser.parse_args()
    prepare_process()  # Before anything imports torch.
    print("| Task | Pixels | Images | Frames/s | A step, in steps without the camera | Build (s) |")
    print("| --- | --- | --- | ---: | ---: | ---: |")
    for case in CASES:
        measure(*case, args.num_envs, args.overrides)


if __name__ == "__main__":
    main()
