"""How finely an assembly's contact is resolved: that follows the clearance of its fit."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Literal

from tenonlab.base.files import cached
from tenonlab.sim.contact import ContactCfg
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.parts.tightness import Tightness, measure_tightness

Resolution = Literal["coarse", "fine", "finest"]
ContactSetting = ContactCfg | Resolution | None
"""None: whichever resolution suits each assembly."""

CACHE_VERSION = 1

_FINE = ContactCfg(
    max_rounding=0.012,
    max_point_sag=0.015e-3,
    turn_margin=0.01,
    merge_depth=0.01e-3,
    graze_depth=0.003e-3,
    max_slant=0.1,
    max_candidates=2048,  # A gear rests on hundreds of points, which must not crowd out its teeth.
    prune_depth=0.005e-3,
    friction_gap=0.02e-3,  # Below the clearance, or a plug that speeds up rubs on every wall.
    frictionless_slack=0.004e-3,
    braking_depth=0.01e-3,
    stiffness=1e8,  # A hand that swings as its plug drops in wedges it with thousands of newtons.
)
_FINEST = replace(
    _FINE,
    max_rounding=0.006,
    min_point_spacing=0.1e-3,
    max_point_sag=0.008e-3,
    curvature_radius=0.4e-3,
)
RESOLUTIONS: dict[Resolution, ContactCfg] = {
    "coarse": ContactCfg(),
    "fine": _FINE,
    "finest": _FINEST,
}

# The fits that get each, finest first. Between rough meshes a narrow gap is an accident of their
# facets, and resolving it would cost time and make nothing truer.
_UP_TO: dict[Resolution, Tightness] = {
    "finest": Tightness(clearance=0.1e-3, facet_error=0.02e-3),
    "fine": Tightness(clearance=0.3e-3, facet_error=0.01e-3),
}
_MAX_OBSTRUCTION = 0.5e-3  # m. A wider one, and not the clearance, decides how the plug goes in.


def contact_cfg(assembly: Assembly, setting: ContactSetting = None) -> ContactCfg:
    """The config that `setting` stands for, with this assembly."""
    if isinstance(setting, ContactCfg):
        return setting
    return RESOLUTIONS[setting or suitable_resolution(assembly)]


def suitable_resolution(assembly: Assembly) -> Resolution:
    if assembly.obstruction > _MAX_OBSTRUCTION:
        return "coarse"
    fit = tightness(assembly)
    for resolution, limit in _UP_TO.items():
        if fit.clearance < limit.clearance and fit.facet_error < limit.facet_error:
            return resolution
    return "coarse"


def is_tight(assembly: Assembly) -> bool:
    """Whether the fit is close enough, and true enough, to need a finer contact and search."""
    return suitable_resolution(assembly) != "coarse"


def is_tight_push(assembly: Assembly) -> bool:
    """Whether the fit is tight, and the plug goes straight in."""
    return assembly.route is None and is_tight(assembly)


def tightness(assembly: Assembly) -> Tightness:
    """That of the assembly's fit, kept in the cache."""

    def write(path: Path) -> None:
        measured = measure_tightness(assembly.plug, assembly.socket)
        path.write_text(json.dumps(measured._asdict()), encoding="utf-8")

    def read(path: Path) -> Tightness:
        return Tightness(**json.loads(path.read_text(encoding="utf-8")))

    return cached(f"tightness/{assembly.digest}-v{CACHE_VERSION}.json", write, read)
