"""Everything that needs a GPU: its tests, each task's speed, and SoftDTW against its CUDA peer.

python -m benchmarks.gpu [--parts tests tasks softdtw] [--tasks NAME ...] [--envs N ...]
                         [--set key=value ...]
"""

import argparse
import subprocess
import sys
import time
from functools import partial

import torch
from torch.profiler import ProfilerActivity, profile

import tenonlab
from benchmarks.backends import print_header, print_row
from tenonlab import SoftDTW
from tenonlab.config import registry
from tenonlab.config.compose import compose

PARTS = ("tests", "tasks", "softdtw")
TASKS = {
    **{task.name: [f"task={task.name}"] for task in registry.tasks()},
    "realistic": ["task=assembly", "task.protocol=realistic"],
}
MOST_LAUNCHES = 50  # by the host in a step; a graph counts as one
WARM_UP_STEPS = 30  # Graphs are captured, and robots and plugs come into contact.
TIMED_STEPS = 50
COUNTED_STEPS = 5
SHAPES = [(128, 10, 100, 3), (4096, 10, 100, 3), (32, 256, 256, 16), (512, 256, 256, 16)]


def seconds_per_call(call, calls):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def launches_per_call(call):
    """The kernels, graphs and copies that the host asks for, as CUDA's own tracing sees them."""
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as trace:
        seconds_per_call(call, COUNTED_STEPS)
    calls = [event.name for event in trace.events() if event.name.startswith("cu")]
    queueing = ("LaunchKernel", "GraphLaunch", "Memcpy", "Memset")
    return sum(any(word in name for word in queueing) for name in calls) / COUNTED_STEPS


def stepper(env):
    """Steps the env with random actions, which push an assembly's plug down on average."""
    actions = 0.5 * torch.randn(WARM_UP_STEPS, *env.action_space.shape, device=env.device)
    if env.cfg.task.name == "assembly":
        actions[..., 2] -= 0.5

    def step():
        env.step(actions[env.common_step_counter % len(actions)])

    seconds_per_call(step, WARM_UP_STEPS)
    return step


def measure(overrides, num_envs, count_launches):
    """Env steps a second, resets included, and the host's launches in a step."""
    torch.manual_seed(0)
    config = compose([*overrides, "sim=warp", "sim.device=cuda"])
    with tenonlab.make(config, num_envs) as env:
        step = stepper(env)
        speed = num_envs / seconds_per_call(step, TIMED_STEPS)
        return speed, launches_per_call(step) if count_launches else None


def time_tasks(tasks, sizes, overrides):
    """Returns whether no task's step takes too many launches."""
    print_header(
        "Task", "Envs", "Env steps a second", "Times `sim.capture=physics`", "Launches a step"
    )
    passed = True
    for task in tasks:
        for num_envs in sizes:
            settings = [*TASKS[task], *overrides]
            is_first = num_envs == sizes[0]
            speed, launches = measure(settings, num_envs, is_first)
            plain_speed, plain_launches = measure(
                [*settings, "sim.capture=physics"], num_envs, is_first
            )
            counts = f"{launches:.0f}, against {plain_launches:,.0f}" if is_first else ""
            print_row(task, f"{num_envs:,}", f"{speed:,.0f}", f"{speed / plain_speed:.1f}", counts)
            passed &= not is_first or launches <= MOST_LAUNCHES
    return passed


def time_softdtw():
    """tslearn has no CUDA kernel: it copies to the CPU. So pysdtw is the one peer."""
    import pysdtw

    from benchmarks.softdtw import forward, forward_and_backward

    print_header("B, N, M, D", "Pass", "Tenon Lab (ms)", "pysdtw (ms)", "Times as fast")
    torch.manual_seed(0)
    for batch, n, m, features in SHAPES:
        x = torch.randn(batch, n, features, device="cuda", requires_grad=True)
        y = torch.randn(batch, m, features, device="cuda", requires_grad=True)
        for run in (forward, forward_and_backward):
            ours = partial(run, SoftDTW(gamma=0.1), x, y)
            peer = partial(run, pysdtw.SoftDTW(gamma=0.1, use_cuda=True), x, y)
            torch.testing.assert_close(ours(), peer(), rtol=1e-4, atol=0)
            our_ms, peer_ms = (1e3 * seconds_per_call(call, 20) for call in (ours, peer))
            shape = f"{batch}, {n}, {m}, {features}"
            name = run.__name__.replace("_", " ")
            print_row(shape, name, f"{our_ms:.2f}", f"{peer_ms:.2f}", f"{peer_ms / our_ms:.1f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--envs", nargs="+", type=int, default=[128, 1024, 4096, 16384])
    parser.add_argument("--set", nargs="+", default=[], help="overrides for every task")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA device, and Torch finds none.")

    print(f"{torch.cuda.get_device_name()}, Torch {torch.__version__}", flush=True)
    passed = True
    if "tests" in args.parts:
        passed &= subprocess.call([sys.executable, "-m", "pytest", "-q", "-m", "gpu"]) == 0
    if "tasks" in args.parts:
        passed &= time_tasks(args.tasks, args.envs, args.set)
    if "softdtw" in args.parts:
        time_softdtw()
    if not passed:
        sys.exit("A test failed, or a target was missed.")


if __name__ == "__main__":
    try:
        main()
    except tenonlab.TenonError as error:
        sys.exit(str(error))
