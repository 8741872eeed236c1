"""What a summary says of its `seated`, where that is not the benchmark's own test."""

from collections.abc import Sequence

from tenonlab_tasks.assembly.cell.assembly import Assembly

Entries = dict[str, str | int | float]


def entries(assemblies: Sequence[Assembly]) -> Entries:
    """Keys such as `tolerance_sideways`. One that not all parts share is `<id>/<key>` for each."""
    by_part = {assembly.name: _unusual(assembly) for assembly in assemblies}
    found: Entries = {}
    for name, unusual in by_part.items():
        for key, value in unusual.items():
            is_shared = all(other.get(key) == value for other in by_part.values())
            found[key if is_shared else f"{name}/{key}"] = value
    return found


def _unusual(assembly: Assembly) -> Entries:
    tolerances = assembly.seat.unusual_tolerances(assembly.route)
    unusual: Entries = {f"tolerance_{name}": value for name, value in tolerances.items()}
    symmetry = assembly.settings.symmetry
    if symmetry is not None and symmetry != "auto":
        unusual["given_symmetry"] = symmetry
    return unusual
