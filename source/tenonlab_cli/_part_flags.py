"""Isaac Lab's flags, which `run_w_id` and `run_disassembly_w_id` share, and the config that they ask for."""

import argparse
import logging
import secrets
from typing import TYPE_CHECKING, Any, NoReturn

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser

if TYPE_CHECKING:
    from tenonlab.config.tree import Config

_KEYS = {
    "num_envs": "num_envs",
    "seed": "seed",
    "max_iterations": "max_iterations",
    "assets_dir": "task.assets_dir",
}


class Parser(CommandParser):
    def __init__(self, command: str, summary: str | None, examples: str) -> None:
        super().__init__(command, summary, examples)
        self.allow_abbrev = False
        self._guarded: list[str] = []
        self.add_guarded(
            "--assembly_id",
            "ID",
            "00015, 15, asset_00015, a built-in part such as round_peg, or a folder",
        )
        self.add_guarded(
            "--assets_dir",
            "DIR",
            "where ids are looked up (default: TENONLAB_ASSETS, then the cache)",
        )
        self.add_guarded(
            "--cfg_path", "YAML", "a file of overrides; flags and key=value win over it"
        )
        self.add_argument("--num_envs", type=int, metavar="N")
        self.add_argument("--seed", type=int, metavar="N", help="-1 draws one, and records it")
        self.add_argument(
            "--headless", action="store_true", help="accepted for Isaac Lab's sake: no window opens"
        )
        self.add_argument("overrides", nargs="*", metavar="key=value", help="any key of the config")

    def add_guarded(self, flag: str, metavar: str, meaning: str) -> None:
        """A flag that refuses placeholders. An unset shell variable leaves it without a value, which is one of them."""
        self.add_argument(flag, nargs="?", const="", metavar=metavar, help=meaning)
        self._guarded.append(flag)

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. See {self.prog} --help.")

    def read(self, argv: list[str]) -> argparse.Namespace:
        args, unknown = self.parse_known_intermixed_args(argv)
        if unknown:
            flag = unknown[0].partition("=")[0]
            raise ConfigError(
                f"There is no flag {flag}. {suggest(flag, self._option_string_actions)}"
            )
        from tenonlab_cli._arguments import example, guarded, split

        for flag in self._guarded:
            if (value := getattr(args, flag[2:])) is not None:
                refuse_placeholder(value, flag, example(flag))
        if args.assembly_id is None:
            raise ConfigError(
                f"--assembly_id is missing. Name an assembly, such as {example('--assembly_id')}"
            )
        for key, _ in map(split, args.overrides):
            if key in ("task", "task.assembly_id", "resume", "checkpoint"):
                raise ConfigError(
                    f"{key}= is not for this command, whose flags set it. Use: tenonlab train {key}=..."
                )
        args.overrides = guarded(args.overrides)
        if args.seed == -1:
            args.seed = secrets.randbelow(2**31)
            logging.getLogger("tenonlab").info("Drew the seed %d.", args.seed)
        return args


def configure(args: argparse.Namespace, task: str, stored: "Config | None" = None) -> "Config":
    """The task's defaults or a stored run's config, then the file, then the flags, then `key=value`."""
    from tenonlab.config.compose import compose, compose_from, split_overrides
    from tenonlab.config.overrides import parse_overrides
    from tenonlab_cli._arguments import with_known_parts
    from tenonlab_rl.run_folder import absolute

    choices, values = split_overrides(parse_overrides(args.overrides))
    groups = [choice.text for choice in choices]
    config = compose([f"task={task}", *groups]) if stored is None else compose_from(stored, groups)
    if args.cfg_path is not None:
        config = config.merge_file(absolute(args.cfg_path))
    flags: dict[str, Any] = {key: getattr(args, flag, None) for flag, key in _KEYS.items()}
    config = config.merge({key: value for key, value in flags.items() if value is not None})
    return with_known_parts(
        config.merge({"task.assembly_id": args.assembly_id}).apply(values), "--assembly_id"
    )
