"""Report an assembly's size, gap, symmetry, grasp and defects, and draw it and its cell."""

import argparse
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.errors import BadKeyError, ConfigError, FileError, MissingExtraError, TenonError
from tenonlab.base.outputs import picture_of_size, refuse_foreign
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser
from tenonlab_cli._part_flags import with_plug
from tenonlab_cli._pictures import require_picture_suffix, writing_picture

if TYPE_CHECKING:
    from tenonlab_cli._inspect_cell import InspectedCell
    from tenonlab_tasks.assembly.parts.catalogue import Source
    from tenonlab_tasks.assembly.parts.settings import PartSettings

_FLAGS = {"units": "--units", "axis": "--axis", "mate.type": "--mate", "mate.pitch": "--pitch"}
_OVERRIDE = re.compile(r"[+~]*(robot|task)(\.[^=/]+)?=.*", re.DOTALL)
_ANY_KEY = re.compile(r"[+~]*[\w.]+=")
_EXAMPLES = """examples:
  tenonlab inspect round_peg
  tenonlab inspect 00015 --assets_dir ~/datasets/automate
  tenonlab inspect parts/hinge --picture hinge.png
  tenonlab inspect pin.stl bracket.stl --units mm --axis +y
  tenonlab inspect gearbox.step --plug pin --density 7850
  tenonlab inspect gear.step base.step shaft.3mf
  tenonlab inspect parts/dial --symmetry none
  tenonlab inspect parts/lid --mate thread
  tenonlab inspect round_peg robot=ur5e task.socket.rpy_degrees=[90,0,0] --cell cell.png

A part's folder may hold its settings in assembly.yaml. Its units, axis and mate win over the flags,
and --density, --mass and --symmetry win over it. STEP, 3MF and GLB files state their own unit.
The cell is that of `train`, with its keys robot, task.socket, task.fixtures and task.grasp."""


def main(argv: list[str]) -> None:
    overrides = [word for word in argv if _OVERRIDE.fullmatch(word)]
    args = _parse([word for word in argv if word not in overrides])
    # Another of `train`'s keys, such as seed=1, is refused as a key and not sought as a file.
    overrides += [word for word in args.socket if _is_key(word)]
    args.socket = [word for word in args.socket if word not in overrides]

    from tenonlab_tasks.assembly.parts import catalogue

    sources = catalogue.find(_assembly_id(args), args.assets_dir, key=catalogue.INSPECTED)
    for flag, picture in (("--picture", args.picture), ("--cell", args.cell)):
        if picture is not None:
            _check_picture(picture, flag, len(sources))
    if args.cell is not None and args.cell == args.picture:
        raise ConfigError("--picture and --cell name the same file. Give each its own.")

    given = _given_settings(args)

    from tenonlab_cli._inspect_cell import InspectedCell

    cell = InspectedCell(overrides)

    # One bad assembly must not hide the others.
    failures = []
    for source in sources:
        try:
            _inspect(source, given, cell, args)
        except TenonError as error:
            failures.append(error)
    if failures:
        message = "\n".join(str(error) for error in failures)
        kind = ConfigError if isinstance(failures[0], ConfigError) else type(failures[0])
        raise kind(_with_flags(message))


def _is_key(word: str) -> bool:
    return _ANY_KEY.match(word) is not None and not os.path.lexists(word)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("inspect", __doc__, _EXAMPLES)
    parser.add_argument(
        "assembly",
        nargs="?",
        help="an id, a folder with a plug and a socket, 'all', an assembly file, or a plug's file",
    )
    parser.add_argument("socket", nargs="*", help="the socket's files, after a plug's")
    parser.add_argument("--plug", metavar="NAME", help="which solid of an assembly file is held")
    parser.add_argument("--units", help="of files that state none: m (default), cm, mm or in")
    parser.add_argument(
        "--axis", help="along which the plug leaves: +z (default), -z, +y, -y, +x or -x"
    )
    parser.add_argument(
        "--mate", help="how the plug goes in: straight (default), thread or bayonet"
    )
    parser.add_argument("--pitch", type=float, help="of a thread, in m (default: from the meshes)")
    parser.add_argument("--density", type=float, help="of the plug, in kg/m^3 (default: 1200)")
    parser.add_argument("--mass", type=float, help="of the plug, in kg, in place of --density")
    parser.add_argument(
        "--symmetry", help="how many yaws fit alike: a number, none, continuous or auto (default)"
    )
    parser.add_argument(
        "--assets_dir", help="where ids are looked up (default: TENONLAB_ASSETS, then the cache)"
    )
    parser.add_argument(
        "--picture", metavar="FILE", help="where to save the cross-section (default: in the cache)"
    )
    parser.add_argument(
        "--cell", metavar="FILE", help="where to save the cell's picture (default: in the cache)"
    )
    return parser.parse_intermixed_args(_join_negative_axis(argv))


def _assembly_id(args: argparse.Namespace) -> object:
    if not args.socket:
        return args.assembly and with_plug(args.assembly, args.plug)
    if args.plug is not None:
        raise ConfigError(
            "--plug is for one file that holds both parts. Here the first is the plug."
        )
    return {"plug": args.assembly, "socket": args.socket}


def _join_negative_axis(argv: list[str]) -> list[str]:
    """Turn `--axis -y` into `--axis=-y`, since argparse would take the axis for a flag."""
    words: list[str] = []
    for word in argv:
        if words and words[-1] == "--axis" and word.startswith("-"):
            words[-1] = f"--axis={word}"
        else:
            words.append(word)
    return words


def _given_settings(args: argparse.Namespace) -> "PartSettings":
    from tenonlab.base.schema import parse
    from tenonlab_tasks.assembly.parts.settings import PartSettings

    names = ("units", "axis", "density", "mass", "symmetry")
    flags = {name: getattr(args, name) for name in names}
    if args.symmetry is not None and args.symmetry.isdecimal():
        flags["symmetry"] = int(args.symmetry)
    flags["mate"] = {"type": args.mate, "pitch": args.pitch}
    try:
        return parse(PartSettings, flags)
    except BadKeyError as error:
        raise BadKeyError(_FLAGS.get(error.key, f"--{error.key}"), error.problem) from None


def _check_picture(picture: str, flag: str, num_assemblies: int) -> None:
    refuse_placeholder(picture, flag, "section.png")
    require_picture_suffix(picture, flag, "section.png")
    if num_assemblies > 1:
        raise ConfigError(f"{flag} is for one assembly. Name only one, or leave {flag} out.")
    _require_free(_expanded(picture), flag)


def _expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises for `~draft`)


def _require_free(path: Path, flag: str) -> None:
    from tenonlab_tasks.assembly.cell import cell_picture, picture

    size = cell_picture.PICTURE_SIZE if flag == "--cell" else picture.PICTURE_SIZE
    refuse_foreign(path, picture_of_size(*size), flag)


def _with_flags(message: str) -> str:
    """The parts' messages name the task's keys, which are flags here."""
    for key, flag in _FLAGS.items():
        message = message.replace(f"task.{key}=", f"{flag} ").replace(f"task.{key}", flag)
    return message


def _inspect(
    source: "Source", given: "PartSettings", cell: "InspectedCell", args: argparse.Namespace
) -> None:
    from tenonlab_cli._inspect_rows import print_assembly, print_row
    from tenonlab_tasks.assembly.cell.assembly import load
    from tenonlab_tasks.assembly.cell.picture import draw_sections
    from tenonlab_tasks.assembly.cell.turning_mates import mate_of
    from tenonlab_tasks.assembly.parts import sections
    from tenonlab_tasks.assembly.parts.settings import settle

    units = "m" if given.units is None else given.units
    axis = "+z" if given.axis is None else given.axis
    mate = mate_of(source, axis, given.mate)
    assembly = load(source, units, gripper=cell.layout.gripper, mate=mate)
    stance = cell.stance(assembly.with_settings(settle(source, given)))
    assembly = stance.assembly
    clearance = sections.clearance(assembly.plug, assembly.socket)
    print_assembly(source, cell, stance, clearance.distance)
    sections_of = partial(draw_sections, assembly, height=clearance.height)
    print_row("picture", _save_picture(sections_of, assembly.name, args.picture, "--picture"))
    name = f"cells/{assembly.name}"
    print_row("cell", _save_picture(partial(cell.draw, stance), name, args.cell, "--cell"))
    if stance.problem is not None:
        raise ConfigError(stance.problem)


def _save_picture(draw: Callable[[Path], None], name: str, asked_for: str | None, flag: str) -> str:
    """Return where the picture went, or why there is none."""
    from tenonlab.base.files import cache_dir

    path = _expanded(asked_for) if asked_for else cache_dir() / "inspect" / f"{name}.png"
    with writing_picture(path, flag):
        try:
            _require_free(path, flag)
            draw(path)
        except (MissingExtraError, FileError) as error:
            if asked_for:
                raise
            return f"none. {error}"
    return str(path)
