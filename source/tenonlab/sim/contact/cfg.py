"""The resolution and the tolerances of part contact."""

from dataclasses import dataclass, fields

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import require_positive

BAKE_FIELDS = (
    "cell_size",
    "max_nodes",
    "flatness",
    "max_rounding",
    "min_point_spacing",
    "max_point_spacing",
    "max_point_sag",
    "curvature_radius",
    "corner_angle",
)
"""The fields that `bake` reads, and so its cache key. `PartContact` reads all the others."""

_NOT_LENGTHS = (
    "max_nodes",
    "flatness",
    "max_rounding",
    "corner_angle",
    "deflection",
    "turn_margin",
    "max_slant",
    "max_candidates",
    "stiffness",
)
_MOST_CANDIDATES = 65_536  # Each takes 36 bytes in every env.
_MAX_LENGTH = 0.05  # m; a longer one was most likely given in millimetres


@dataclass(frozen=True, kw_only=True)
class ContactCfg:
    """How finely part contact is resolved. With the defaults, parts overlap by about 0.1 mm.

    Give the same config to `bake` and to `PartContact`. No value is compiled into a kernel.
    """

    # The distance field.
    cell_size: float = 1e-3
    """m between the nodes of the grid. Where the surface is not flat, a quarter of that."""
    max_nodes: int = 2_000_000
    """About the most nodes in a grid. A part that would need more gets larger cells, with a
    warning if `cell_size` was changed."""
    flatness: float = 0.004
    """Cells of interpolation error up to which a cell counts as flat, and is not refined."""
    max_rounding: float = 0.25
    """Cells of interpolation error up to which a refined cell is not refined again, to a sixteenth
    of `cell_size`. The error is greatest on sharp edges, and never reaches the default."""

    # The surface points.
    min_point_spacing: float = 0.2e-3
    """m between points on the sharpest edges."""
    max_point_spacing: float = 3e-3
    """m between points on a flat face."""
    max_point_sag: float = 0.06e-3
    """m by which the surface may bulge beyond the point that represents it."""
    curvature_radius: float = 0.8e-3
    """m over which curvature is averaged. A square edge gets points about half this far apart."""
    corner_angle: float = 0.5
    """rad of angle defect above which a vertex is a corner, where points are placed first."""
    box_point_spacing: float = 1.5e-3
    """m between points on the edges of the gripper's boxes."""

    # The search for candidate contacts.
    search_margin: float = 0.3e-3
    """m that forces may move the part within a substep, beyond what its velocity predicts."""
    deflection: float = 0.5
    """The share of a substep's travel that an impact may turn in another direction."""
    turn_margin: float = 5e-3
    """rad that forces may turn the part within a substep, beyond what its velocity predicts."""
    merge_depth: float = 0.05e-3
    """m by which a point may sink because a neighbouring point stands in for it."""
    graze_depth: float = 0.04e-3
    """m of overlap with which a point still slips past an edge."""
    look_ahead: float = 0.25e-3
    """m past a predicted hit at which the field is read again, to tell a hit from a near miss."""
    glide_distance: float = 0.15e-3
    """m of travel in a substep above which a point that glides along a wall looks for a ledge."""
    max_slant: float = 1.0
    """How fast the gap may shrink along a point's own edge or face, as a sine, before the point
    looks there for the wall that it slides past. 1 is never, which brakes a tight plug."""
    max_candidates: int = 256
    """The most that one search keeps. Beyond that, those with the widest gaps are dropped."""

    # The choice among the candidates.
    prune_depth: float = 0.01e-3
    """m: a touching candidate is left out if the chosen ones let it sink by no more than this."""
    friction_gap: float = 0.12e-3
    """m of gap within which a contact gets friction."""
    reuse_distance: float = 0.1e-3
    """m that a point may stray from the searched motion before the search is repeated."""

    # The constraints.
    frictionless_slack: float = 0.03e-3
    """m by which a frictionless contact yields, so that those with friction bear the load."""
    braking_depth: float = 0.1e-3
    """m by which a sliding contact may sink as it slows down."""
    max_recovery: float = 0.2e-3
    """m of overlap undone in one substep, at most."""
    stiffness: float = 1e6
    """1/s² of each proxy's spring. At the default, a jam of 200 N sinks in by about 0.02 mm."""

    def __post_init__(self) -> None:
        names = [field.name for field in fields(self)]
        require_positive(self, *names)
        for name in names:
            value = getattr(self, name)
            if name not in _NOT_LENGTHS and value > _MAX_LENGTH:
                raise BadKeyError(
                    name, f"must be at most {_MAX_LENGTH}, and is {value}. Give it in metres."
                )
        if self.max_candidates > _MOST_CANDIDATES:
            problem = f"must be at most {_MOST_CANDIDATES}, and is {self.max_candidates}."
            raise BadKeyError("max_candidates", problem)
        self._require_below("min_point_spacing", "max_point_spacing")
        # Otherwise contacts would be dropped or kept beyond the distance that was searched.
        self._require_below("merge_depth", "search_margin")
        self._require_below("prune_depth", "search_margin")
        self._require_below("reuse_distance", "search_margin")

    def _require_below(self, name: str, limit_name: str) -> None:
        value = getattr(self, name)
        limit = getattr(self, limit_name)
        if value >= limit:
            raise BadKeyError(name, f"must be below {limit_name} ({limit}), and is {value}.")


DEFAULT_CFG = ContactCfg()
