"""The kernels' part of `ContactCfg`. It is an argument, so another config compiles nothing."""

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.cfg import ContactCfg


@wp.struct
class Tolerances:
    """The fields of `ContactCfg` of the same names."""

    search_margin: float
    deflection: float
    turn_margin: float
    merge_depth: float
    graze_depth: float
    look_ahead: float
    glide_distance: float
    max_slant: float
    max_candidates: int
    prune_depth: float
    friction_gap: float
    reuse_distance: float
    frictionless_slack: float
    braking_depth: float
    max_recovery: float


def pack_tolerances(cfg: ContactCfg) -> Tolerances:
    tolerances = Tolerances()
    for name in Tolerances.vars:  # type: ignore[attr-defined]
        setattr(tolerances, name, getattr(cfg, name))
    return tolerances
