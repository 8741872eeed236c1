"""`python -m tenonlab_deploy`: `tenonlab deploy` for a computer that has only this package."""

import argparse
import signal
import sys

from tenonlab_deploy import command
from tenonlab_deploy.driver import ArmFault, SetupError

_EXAMPLE = """example:
  python -m tenonlab_deploy skill.onnx --robot franka --host HOST --socket_pose 0.5 0 0.1 0 0 0"""


def main(argv: list[str]) -> int:
    """The exit status: 0 if seated, 1 if failed, 2 for a mistake, and 130 after Ctrl-C."""
    parser = argparse.ArgumentParser(
        prog="python -m tenonlab_deploy",
        description="Seat a part with a trained skill, on a Franka.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_arguments(parser, ["franka"])
    try:
        outcome = command.deploy_on_franka(command.parse(parser, argv))
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except ArmFault as fault:
        print(f"error: The arm has a fault: {fault}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    print(f"{outcome.status}: {outcome.reason}")
    return 0 if outcome.status == "seated" else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
