"""The rows of text that `inspect` prints for an assembly."""

import math

from trimesh import Trimesh

from tenonlab_cli._inspect_cell import InspectedCell, grasp_override
from tenonlab_tasks.assembly.cell import strokes
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.grasp import Grasp
from tenonlab_tasks.assembly.cell.seat import Seat
from tenonlab_tasks.assembly.cell.stance import Stance
from tenonlab_tasks.assembly.parts import catalogue
from tenonlab_tasks.assembly.parts.catalogue import Source
from tenonlab_tasks.assembly.parts.symmetry import CONTINUOUS
from tenonlab_tasks.assembly.skill.turning_plan import Turn

_TIGHT = 0.095e-3  # m
_OUT_OF_PHASE = math.radians(30.0)


def print_assembly(source: Source, cell: InspectedCell, stance: Stance, clearance: float) -> None:
    """Its name, and a row for each finding. `clearance` is the least gap, in m."""
    assembly = stance.assembly
    print(assembly.name)
    settings_file = catalogue.settings_file(source)
    if settings_file is not None:
        in_force = f"axis {assembly.mate.axis}"
        if assembly.provenance.takes_given_unit:
            in_force = f"units {assembly.settings.units}, {in_force}"
        print_row("settings", f"{settings_file} ({in_force})")
    if lines := assembly.provenance.describe(str(assembly.settings.units)):
        print_row("files", *lines)
    print_row("plug", _describe_mesh(assembly.plug))
    print_row("socket", _describe_mesh(assembly.socket))
    print_row("mass", f"{assembly.mass * 1e3:.1f} g for the plug")
    print_row("gap", _describe_clearance(clearance))
    print_row("mate", *_describe_mate(assembly, stance.turn))
    print_row("lift", _describe_way_out(assembly))
    print_row("seat", _describe_seat(assembly))
    print_row("symmetry", *_describe_symmetry(assembly))
    print_row("seated", _describe_tolerances(assembly.seat))
    print_row("grasp", _describe_grasp(assembly.grasp), grasp_override(assembly))
    print_row("arm", cell.describe_arm(stance))
    print_row("defects", *_describe_defects(assembly))


def print_row(label: str, first_line: str, *more_lines: str) -> None:
    print(f"  {label:<9}{first_line}")
    for line in more_lines:
        print_row("", line)


def _describe_mesh(mesh: Trimesh) -> str:
    size = " x ".join(f"{side * 1e3:.1f}" for side in mesh.extents)
    return f"{size} mm, {len(mesh.faces):,} faces"


def _describe_clearance(distance: float) -> str:
    if not math.isfinite(distance):
        return "not found"
    # A tight fit needs a third decimal.
    decimals = 3 if abs(distance) < _TIGHT else 2
    text = f"{distance * 1e3:.{decimals}f} mm sideways, at the tightest"
    return f"{text}: an INTERFERENCE, for the parts overlap" if distance < 0 else text


def _describe_mate(assembly: Assembly, turn: Turn) -> list[str]:
    route = assembly.route
    if route is None:
        return ["a straight push"]
    lines = [
        str(route),
        f"push to {route.entry_height * 1e3:.1f} mm above the seat, then turn by "
        f"{math.degrees(turn.angle):.0f} deg; regrips: {strokes.num_regrips(turn)}",
    ]
    if abs(route.seat_yaw) > _OUT_OF_PHASE:
        degrees = math.degrees(route.seat_yaw)
        lines.append(
            f"the files are out of phase: the plug fits there when turned {degrees:.0f} deg"
        )
    return lines


def _describe_way_out(assembly: Assembly) -> str:
    text = f"{assembly.disassembly_distance * 1e3:.1f} mm to clear the socket"
    if assembly.obstruction:
        text += f", grazing it by {assembly.obstruction * 1e3:.2f} mm: it may jam"
    return text


def _describe_seat(assembly: Assembly) -> str:
    if not assembly.through:
        return "the plug stops on the socket"
    if assembly.route is not None and math.isinf(assembly.drop):
        return "the plug can run on down its thread"
    if math.isinf(assembly.drop):
        return "the plug can go on through: nothing stops it"
    return f"the plug can go on through: it lands {assembly.drop * 1e3:.1f} mm further down"


def _describe_symmetry(assembly: Assembly) -> list[str]:
    def name(order: int) -> str:
        return {1: "none", CONTINUOUS: "continuous"}.get(order, f"{order}-fold")

    order = assembly.symmetry.order
    if order == 1:
        lines = ["none: the plug fits only as it lies in the files"]
    else:
        when = "at any yaw" if order == CONTINUOUS else f"every {360 / order:.4g} deg"
        lines = [f"{name(order)}: the plug fits alike {when}, about {_describe_axis(assembly)}"]
    if assembly.settings.symmetry not in (None, "auto"):
        lines.append(f"as set; found in the meshes: {name(assembly.found_symmetry.order)}")
    return lines


def _describe_axis(assembly: Assembly) -> str:
    """The symmetry's axis, by the two coordinates of the files that are constant along it."""
    point = assembly.file_from_working @ (*assembly.symmetry.centre, 0.0, 1.0)
    coordinates = [
        f"{name} = {round(value * 1e3, 2) + 0.0:.2f}"  # Adding zero turns -0.0 into 0.0.
        for name, value in zip("xyz", point, strict=False)
        if name not in assembly.mate.axis
    ]
    return f"{', '.join(coordinates)} mm"


def _describe_tolerances(seat: Seat) -> str:
    yaw = f"{seat.yaw_degrees:g} deg of yaw" if seat.limits_yaw else "any yaw"
    return (
        f"within {seat.sideways * 1e3:g} mm sideways, {seat.above * 1e3:.3g} mm above, "
        f"{seat.below * 1e3:.3g} mm below, {seat.tilt_degrees:g} deg of tilt, {yaw}"
    )


def _describe_grasp(grasp: Grasp) -> str:
    hand = f"{grasp.width * 1e3:.1f} mm wide, yaw {math.degrees(grasp.yaw):.0f} deg"
    if grasp.clear:
        hold = f"{grasp.overlap * 1e3:.1f} mm of pad on the plug"
    else:
        hold = "NO REAL GRASP: the hand floats"
    return f"{hand}, {hold}, {grasp.clearance * 1e3:.1f} mm clear of the socket"


def _describe_defects(assembly: Assembly) -> list[str]:
    defects = []
    for role, notes in assembly.repairs.items():
        defects += [f"{role}: {note}" for note in notes]
    return defects or ["none"]
