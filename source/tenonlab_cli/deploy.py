"""Seat a part with a trained skill: on a Franka, or as a rehearsal in a second simulation."""

import argparse

from tenonlab.base.errors import ConfigError, RunError
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser
from tenonlab_deploy import SetupError, Skill, command
from tenonlab_deploy.driver import ArmFault
from tenonlab_deploy.loop import Outcome
from tenonlab_deploy.plan import make_plan
from tenonlab_deploy.socket_pose import parse_socket_pose

_EXAMPLES = """exit status: 0 seated, 1 failed, 2 a mistake in the input, when nothing has moved

examples:
  tenonlab deploy runs/peg --robot sim --episodes 20
  tenonlab deploy runs/peg --robot franka --host HOST --read
  tenonlab deploy runs/peg --robot franka --host HOST --socket_pose 0.5 0 0.1 0 0 0"""
_FLAGS_OF_ROBOT = {"franka": ("host", "read", "ignore_realtime"), "sim": ("episodes", "seed")}


def main(argv: list[str]) -> None:
    args = _parse(argv)
    try:
        if args.robot == "sim":
            _rehearse(args)
        else:
            _conclude(command.deploy_on_franka(args))
    except SetupError as error:
        raise ConfigError(str(error)) from None
    except ArmFault as fault:
        raise RunError(f"The arm has a fault: {fault}") from None


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("deploy", __doc__, _EXAMPLES)
    command.add_arguments(parser, list(_FLAGS_OF_ROBOT))
    parser.add_argument("--episodes", type=int, metavar="N", help="of a rehearsal (default: 1)")
    parser.add_argument("--seed", type=int, help="of a rehearsal's first episode (default: 0)")
    args = command.parse(parser, argv)

    refuse_placeholder(args.run, "RUN", "runs/peg")
    if args.log is not None:
        refuse_placeholder(args.log, "--log", "seat.jsonl")
    for robot, flags in _FLAGS_OF_ROBOT.items():
        for flag in flags:
            if robot != args.robot and getattr(args, flag) is not parser.get_default(flag):
                raise ConfigError(f"--{flag} is for --robot {robot}. Leave it out.")
    if args.episodes is not None and args.episodes < 1:
        raise ConfigError(f"--episodes must be above 0, and is {args.episodes}.")
    if args.log is not None and args.episodes not in (None, 1):
        raise ConfigError("--log names one episode's file. Leave out --log or --episodes.")
    return args


def _rehearse(args: argparse.Namespace) -> None:
    skill = Skill(args.run, args.part)
    socket_pose = parse_socket_pose(args.socket_pose, skill.grasp) if args.socket_pose else None
    count = args.episodes or 1
    first = args.seed or 0
    seeds = range(first, first + count)
    logs = {seed: command.log_path(args.log, skill, f"sim_{seed}") for seed in seeds}

    from tenonlab.base.progress import progress_bar
    from tenonlab_tasks.assembly.rehearsal.episodes import make_cell, rehearse

    plan = make_plan(skill, *make_cell(skill, first, socket_pose), robot="sim")
    more = f", and {count - 1} more beside it" if count > 1 else ""
    print(plan.text({"log": f"{logs[first]}{more}"}), end="\n\n", flush=True)
    with progress_bar("Rehearsing", count) as advance:
        report = rehearse(
            skill,
            count,
            first,
            socket_pose=socket_pose,
            log_of=logs.__getitem__,
            on_episode=lambda episode: advance(1),
        )
    print(report.text())

    if count == 1:  # Several are a measurement, which a failure does not spoil.
        (episode,) = report.episodes
        if episode.status == "seated" and not episode.seated:
            raise RunError("The part is not seated, although the skill said so.")
        _conclude(Outcome(episode.status, episode.reason))


def _conclude(outcome: Outcome) -> None:
    if outcome.status != "seated":
        raise RunError(f"The insertion failed: {outcome.reason}.")
    print(f"seated: {outcome.reason}")
