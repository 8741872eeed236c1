"""The command line that `tenonlab deploy` and `python -m tenonlab_deploy` share."""

import argparse
import ipaddress
import itertools
import os
import re
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from tenonlab_deploy.arguments import as_path
from tenonlab_deploy.driver import Driver, SetupError
from tenonlab_deploy.geometry import describe
from tenonlab_deploy.log import refuse_taken
from tenonlab_deploy.loop import Outcome, run
from tenonlab_deploy.plan import make_plan
from tenonlab_deploy.skill import Skill
from tenonlab_deploy.socket_pose import FORMS, parse_socket_pose

if TYPE_CHECKING:
    from tenonlab_deploy.franka import FrankaDriver

LOG_FOLDER = "deployments"
READING_PERIOD = 0.5  # s
REFLEX_FACTOR = 2.0  # of the greatest push, which leaves room for a landing and for the bias


def add_arguments(parser: argparse.ArgumentParser, robots: list[str]) -> None:
    parser.allow_abbrev = False  # No slip of the keys may stand for --yes.
    add = parser.add_argument
    add("run", metavar="RUN", help="an assembly run's folder, or its skill.onnx")
    add("--robot", required=True, choices=robots)
    add("--host", help="the address of the Franka's control unit; there is no default")
    add("--socket_pose", nargs="+", metavar="N", help=f"in the robot's base frame: {FORMS}")
    add("--part", metavar="ID", help="the part in the hand, if the run trained on several")
    add("--log", metavar="FILE", help=f"a new file (default: one in RUN/{LOG_FOLDER}/)")
    add("--yes", action="store_true", help="move without asking")
    add("--read", action="store_true", help="move nothing, and print readings until Ctrl-C")
    add("--ignore_realtime", action="store_true", help="run without a real-time kernel")


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    # argparse takes -1e-3 and -0.1,0.2 for flags, unless they hold a space.
    return parser.parse_args([f"{word} " if re.match(r"-\.?\d", word) else word for word in argv])


def deploy_on_franka(args: argparse.Namespace) -> Outcome:
    """Print the plan, ask, and run it. A mistake raises a `SetupError`, and nothing has moved."""
    _check_flags(args)
    skill = Skill(args.run, args.part)
    if args.read:
        print_readings(skill, _connect(args, skill))

    socket_pose = parse_socket_pose(args.socket_pose, skill.grasp)
    log = log_path(args.log, skill, "franka")
    driver = _connect(args, skill)
    plan = make_plan(skill, driver, socket_pose, f"franka at {args.host}")
    print(plan.text({**driver.facts(), "log": str(log)}, driver.warnings()), flush=True)
    if not args.yes:
        _require_consent()
    return run(plan, driver, log)


def log_path(given: str | None, skill: Skill, label: str) -> Path:
    """The path given with `--log`, or else a free one beside the skill that has this label."""
    if given is not None:
        path = as_path(given)
        refuse_taken(path)
        return path
    return next(path for path in _log_names(skill, label) if not os.path.lexists(path))


def print_readings(skill: Skill, driver: Driver) -> NoReturn:
    """For ever. The wrench is tared at the first reading."""
    print("Nothing will move. Guide or push the hand, and end with Ctrl-C.")
    tare = driver.read().wrench
    while True:
        reading = driver.read()
        wrench = [f"{value:+.2f}" for value in reading.wrench - tare]
        socket = reading.tool_pose @ np.linalg.inv(skill.grasp)
        print(
            f"\ntool:   {describe(reading.tool_pose)}",
            f"socket: {describe(socket)}, if the plug is seated now",
            f"wrench: {' '.join(wrench[:3])} N, {' '.join(wrench[3:])} Nm",
            sep="\n",
            flush=True,
        )
        time.sleep(READING_PERIOD)


def _log_names(skill: Skill, label: str) -> Iterator[Path]:
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{label}"
    folder = skill.path.parent / LOG_FOLDER
    yield folder / f"{stem}.jsonl"
    yield from (folder / f"{stem}_{count}.jsonl" for count in itertools.count(2))


def _check_flags(args: argparse.Namespace) -> None:
    # An empty host would resolve to this very computer.
    if not re.fullmatch(r"\w[\w.-]*", args.host or "") or re.fullmatch(r"[A-Z_]+", args.host):
        given = "is missing" if args.host is None else f"'{args.host}' is no address"
        raise SetupError(
            f"--host {given}. Give the address of the arm's control unit, at which you open Desk, "
            "without https:// or a port."
        )
    if args.read:
        for flag in ("socket_pose", "log", "yes"):
            if getattr(args, flag):
                raise SetupError(f"--read moves and logs nothing, so leave out --{flag}.")
    elif args.socket_pose is None:
        raise SetupError(f"--socket_pose is missing. Give {FORMS}.")


def _connect(args: argparse.Namespace, skill: Skill) -> "FrankaDriver":
    from tenonlab_deploy.franka import FrankaDriver

    simulated = _is_this_computer(args.host)  # Where only franky-sim can answer.
    realtime = not (args.ignore_realtime or args.read or simulated)
    limits = skill.limits
    collision_force = min(limits.peak_force_limit, REFLEX_FACTOR * limits.force_limit)
    return FrankaDriver(args.host, collision_force, realtime, simulated)


def _is_this_computer(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _require_consent() -> None:
    if sys.stdin is None or not sys.stdin.isatty():
        raise SetupError(
            "Nothing has moved: there is no terminal to ask at. Use one, or add --yes."
        )
    try:
        answer = input("Clear the way, and hold the stop button. Move the arm? [y/N] ")
    except EOFError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise SetupError("Nothing has moved, since the answer was not yes.")
