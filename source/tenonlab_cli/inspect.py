"""Report an assembly's size, gap, lift, grasp and defects, and draw its cross-section."""

import argparse
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.errors import ConfigError, FileError, MissingExtraError, TenonError
from tenonlab.base.pictures import SUFFIXES
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser

if TYPE_CHECKING:
    from tenonlab_tasks.assembly.cell.assembly import Assembly
    from tenonlab_tasks.assembly.parts.catalogue import Source

_EXAMPLES = """examples:
  tenonlab inspect round_peg
  tenonlab inspect 00015 --assets_dir ~/datasets/automate
  tenonlab inspect parts/hinge --picture hinge.png
  tenonlab inspect pin.stl bracket.stl --units mm --axis +y"""


def main(argv: list[str]) -> None:
    args = _parse(argv)

    from tenonlab_tasks.assembly.parts import catalogue

    wanted = (
        {"plug": args.assembly, "socket": args.socket} if args.socket is not None else args.assembly
    )
    sources = catalogue.find(wanted, args.assets_dir, key="the assembly")
    if args.picture is not None:
        refuse_placeholder(args.picture, "--picture", "section.png")
        if Path(args.picture).suffix.lower() not in SUFFIXES or len(sources) > 1:
            raise ConfigError(
                f"--picture names one assembly's file, ending in {', '.join(SUFFIXES)}: section.png"
            )
    failures = []
    for source in sources:
        try:
            _inspect(source, args)
        except TenonError as error:
            failures.append(type(error)(_with_flags(str(error))))
    if failures:
        raise type(failures[0])("\n".join(map(str, failures)))


def _with_flags(message: str) -> str:
    """The parts' messages name the task's keys, which are flags here."""
    return re.sub(r"task\.(units|axis)(=?)", lambda key: f"--{key[1]}" + " " * len(key[2]), message)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("inspect", __doc__, _EXAMPLES)
    parser.add_argument(
        "assembly",
        nargs="?",
        help="an id, a folder with a plug and a socket, 'all', or a plug's file",
    )
    parser.add_argument("socket", nargs="?", help="the socket's file, after a plug's")
    parser.add_argument("--units", default="m", help="of the files: m (default), cm, mm or in")
    parser.add_argument(
        "--axis",
        default="+z",
        help="along which the plug leaves: +z (default), -z, +y, -y, +x or -x",
    )
    parser.add_argument(
        "--assets_dir", help="where ids are looked up (default: TENONLAB_ASSETS, then the cache)"
    )
    parser.add_argument(
        "--picture", metavar="FILE", help="where to save the cross-section (default: in the cache)"
    )
    # argparse would take a negative axis for a flag.
    words = "\0".join(argv).replace("--axis\0-", "--axis=-").split("\0") if argv else []
    return parser.parse_intermixed_args(words)


def _inspect(source: "Source", args: argparse.Namespace) -> None:
    from tenonlab.base.files import cache_dir
    from tenonlab_tasks.assembly.cell.assembly import load
    from tenonlab_tasks.assembly.parts import sections

    assembly = load(source, args.units, args.axis)
    gap, level = sections.gap(assembly)
    print(assembly.name)
    for label, text in _report(assembly, gap):
        print(f"  {label:<9}{text}")
    picture = (
        Path(args.picture).expanduser()
        if args.picture
        else cache_dir() / "inspect" / f"{assembly.name}.png"
    )
    try:
        sections.draw(assembly, picture, level)
    except MissingExtraError as error:
        if args.picture:
            raise
        print(f"  picture  none. {error}")
    except OSError as error:
        raise FileError(
            f"Cannot write {picture}: {error.strerror}. Name another file with --picture."
        ) from None
    else:
        print(f"  picture  {picture}")


def _report(assembly: "Assembly", gap: float) -> list[tuple[str, str]]:
    rows = []
    for role, mesh in (("plug", assembly.plug), ("socket", assembly.socket)):
        size = " x ".join(f"{side * 1e3:.1f}" for side in mesh.extents)
        rows.append((role, f"{size} mm, {len(mesh.faces):,} faces"))
    rows.append(("mass", f"{assembly.mass * 1e3:.1f} g for the plug"))
    rows.append(
        (
            "gap",
            f"{gap * 1e3:.2f} mm sideways, at the tightest" if math.isfinite(gap) else "not found",
        )
    )
    grazes = (
        f", grazing it by {assembly.obstruction * 1e3:.2f} mm: it may jam"
        if assembly.obstruction
        else ""
    )
    rows.append(("lift", f"{assembly.lift * 1e3:.1f} mm to clear the socket{grazes}"))
    stop = (
        "nothing stops it"
        if math.isinf(assembly.drop)
        else f"it lands {assembly.drop * 1e3:.1f} mm further down"
    )
    rows.append(
        (
            "seat",
            f"the plug can go on through: {stop}"
            if assembly.through
            else "the plug stops on the socket",
        )
    )

    grasp = assembly.grasp
    hand = f"{grasp.width * 1e3:.1f} mm wide, yaw {math.degrees(grasp.yaw):.0f} deg"
    hold = (
        f"{grasp.overlap * 1e3:.1f} mm of pad on the plug"
        if grasp.clear
        else "NO REAL GRASP: the hand floats"
    )
    rows.append(("grasp", f"{hand}, {hold}, {grasp.clearance * 1e3:.1f} mm clear of the socket"))
    defects = [f"{role}: {note}" for role, notes in assembly.repairs.items() for note in notes] or [
        "none"
    ]
    return rows + [("" if index else "defects", defect) for index, defect in enumerate(defects)]
