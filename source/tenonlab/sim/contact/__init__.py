"""Contact between two non-convex meshes. Warp kernels find it, and MuJoCo resolves it.

Once for each mesh: `shape` caches a distance field (`measure`, `field`) and surface points
(`surface`, `point_tree`). Before each substep: `part_contact` launches `substep`, which runs
`search` for candidates, keeps a few (`manifold`) and hands them to the solver (`proxies`).
`cfg` holds all the tolerances. Afterwards, `overlap` measures how true the contact was.
"""

from tenonlab.sim.contact.cfg import ContactCfg
from tenonlab.sim.contact.part_contact import PartContact
from tenonlab.sim.contact.shape import PartPair, Shape, bake

__all__ = ["ContactCfg", "PartContact", "PartPair", "Shape", "bake"]
