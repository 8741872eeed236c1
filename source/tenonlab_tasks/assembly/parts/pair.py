"""A plug and a socket as they were read, and what their files said of themselves."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tenonlab.base.notices import warn_once
from tenonlab_tasks.assembly.parts.polygons import Mesh


@dataclass(frozen=True)
class Provenance:
    """How a pair was read.

    Attributes:
        units: The unit that each file states. None for one that was read in the unit given.
        solids: For "plug" and "socket", the names of its solids, if one file holds both.
        deviation: How far a triangle may lie from its surface, in m. None if no file is STEP.
    """

    units: dict[Path, str | None] = field(default_factory=dict)
    solids: dict[str, str] = field(default_factory=dict)
    deviation: float | None = None

    @property
    def takes_given_unit(self) -> bool:
        return None in self.units.values()

    def describe(self, given_unit: str) -> list[str]:
        """Lines for a report. There are none for two meshes, which say nothing of themselves."""
        if len(self.units) in (0, 2) and not any(self.units.values()):
            return []
        lines = [
            f"{path.name} (units {unit or given_unit}{', its own' if unit else ''})"
            for path, unit in self.units.items()
        ]
        lines += [f"{role}: {names}" for role, names in self.solids.items()]
        if self.deviation is not None:
            lines.append(f"tessellated to within {self.deviation * 1e3:g} mm")
        return lines

    def warn_if_overruled(self, given: str | None) -> None:
        """Warn of a unit that serves none of the files, and contradicts one."""
        if given is None or self.takes_given_unit:
            return
        for path, unit in self.units.items():
            if unit != given.strip().lower():
                warn_once(
                    f"{path} states its unit, {unit}. That is used, and not the {given} that was "
                    "given."
                )


class Pair(NamedTuple):
    """The two parts in the files' frame, in metres, not yet repaired."""

    plug: Mesh
    socket: Mesh
    provenance: Provenance
