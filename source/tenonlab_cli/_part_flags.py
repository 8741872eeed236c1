"""Isaac Lab's flags, which `run_w_id` and `run_disassembly_w_id` share, and their config."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser

if TYPE_CHECKING:
    from tenonlab.config.tree import Config

_KEY_OF_FLAG = {
    "num_envs": "num_envs",
    "seed": "seed",
    "max_iterations": "max_iterations",
    "assets_dir": "task.assets_dir",
    "assembly_id": "task.assembly_id",
}
KEYS_OF_A_RUN = ("resume", "checkpoint", "episodes")


class PartParser(CommandParser):
    """The shared flags. A command adds its own, and then calls `read`."""

    def __init__(self, command: str, summary: str | None, examples: str) -> None:
        super().__init__(command, summary, examples)
        self.allow_abbrev = False
        self._guarded_flags: list[str] = []
        self.add_guarded(
            "--assembly_id",
            "ID",
            "00015, 15, asset_00015, a built-in part such as round_peg, a folder, or a STEP file",
        )
        self.add_guarded("--plug", "NAME", "which solid of an assembly file the robot holds")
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
        """Add a flag that refuses a placeholder, or the gap that an unset shell variable leaves."""
        self.add_argument(flag, nargs="?", const="", metavar=metavar, help=meaning)
        self._guarded_flags.append(flag)

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. See {self.prog} --help.")

    def read(self, argv: list[str], own_keys: Sequence[str] = ()) -> argparse.Namespace:
        """The checked flags, with the `key=value` arguments under `overrides`.

        Args:
            argv: The command's arguments.
            own_keys: Keys that the command reads itself. They go under `own`, by name.
        """
        args, unknown = self.parse_known_intermixed_args(argv)
        if unknown:
            flag = unknown[0].partition("=")[0]
            hint = suggest(flag, self._option_string_actions)
            if flag.lstrip("-") in own_keys:
                hint = f"Write {flag.lstrip('-')}= before its value, with no dashes and no space."
            raise ConfigError(f"There is no flag {flag}. {hint}")

        from tenonlab_cli._arguments import example_value, read_overrides, split_argument
        from tenonlab_cli._flags import DRAW_A_SEED, draw_seed

        for flag in self._guarded_flags:
            value = getattr(args, flag.removeprefix("--"))
            if value is not None:
                refuse_placeholder(value, flag, example_value(flag))

        args.own = {}
        others = []
        for override in read_overrides(args.overrides):
            key, value = split_argument(override)
            if key in own_keys:
                args.own[key] = override
            else:
                _refuse_key(key, value)
                others.append(override)
        args.overrides = others

        if args.assembly_id is None:
            example = example_value("--assembly_id")
            raise ConfigError(f"--assembly_id is missing. Name an assembly, such as {example}")
        args.assembly_id = with_plug(args.assembly_id, args.plug)
        if args.seed == DRAW_A_SEED:
            args.seed = draw_seed()
        return args


def with_plug(assembly_id: str, plug: str | None) -> str:
    """The id that a file and `--plug` make together."""
    from tenonlab_tasks.assembly.parts import folders

    if plug is None:
        return assembly_id
    if not folders.is_file(folders.absolute(assembly_id)):
        raise ConfigError(
            f"--plug names a solid of an assembly file, and '{assembly_id}' is no file. "
            "Name one, such as gearbox.step, or leave --plug out."
        )
    return f"{assembly_id}:{plug}"


def _refuse_key(key: str, value: str) -> None:
    """Refuse a key that would contradict the command or its flags."""
    if key == "task.assembly_id":
        raise ConfigError(f"{key}= is not for this command. Use --assembly_id {shlex.quote(value)}")
    if key == "task":
        other = shlex.quote(f"task={value}")
        raise ConfigError(
            f"task= is not for this command. Leave it out, or use: tenonlab train {other}"
        )
    if key in KEYS_OF_A_RUN:
        raise ConfigError(f"{key}= is not for this command. Leave it out.")


def part_config(args: argparse.Namespace, task: str, stored: Config | None = None) -> Config:
    """The task's files or a stored config, then `--cfg_path`, then the flags, then `key=value`."""
    from tenonlab.config.compose import compose
    from tenonlab.config.overrides import parse_overrides, split_overrides
    from tenonlab.config.references import literal
    from tenonlab_cli._arguments import trust_among
    from tenonlab_cli._assembly_ids import pin_assemblies
    from tenonlab_rl.run_folder import absolute

    # The files are chosen first of all, and the values are written last of all.
    choices, values = split_overrides(parse_overrides(args.overrides))
    groups = [choice.text for choice in choices]
    if stored is None:
        groups.insert(0, f"task={task}")
        groups += _protocol_given(args.cfg_path)
        groups += [value.text for value in values if value.key == "task.protocol"]
    config = compose([*groups, *trust_among(args.overrides)], stored=stored)
    if args.cfg_path is not None:
        config = config.merge_file(absolute(args.cfg_path))
    config = config.merge(literal(_flags_as_keys(args)))
    config = compose([value.text for value in values], stored=config)
    return pin_assemblies(config, "--assembly_id")


def _protocol_given(cfg_path: str | None) -> list[str]:
    """The protocol of a file of a few keys. It chooses a file, so it is needed before the rest."""
    from tenonlab.config.references import value_at
    from tenonlab.config.yaml_file import read_config_file
    from tenonlab_rl.run_folder import absolute

    if cfg_path is None:
        return []
    file = read_config_file(absolute(cfg_path))
    protocol = file.data.get("task.protocol") or value_at(file.data, ("task", "protocol"))
    is_a_name = isinstance(protocol, str) and protocol.isidentifier()
    return [f"task.protocol={protocol}"] if is_a_name and not file.was_saved else []


def _flags_as_keys(args: argparse.Namespace) -> dict[str, int | str]:
    keys = {}
    for flag, key in _KEY_OF_FLAG.items():
        value = getattr(args, flag, None)  # Not both commands have every flag.
        if value is not None:
            keys[key] = value
    return keys
