"""Contact between two non-convex meshes: Warp kernels find it in baked distance fields, and MuJoCo resolves it."""

from tenonlab.sim.contact.part_contact import PartContact
from tenonlab.sim.contact.shape import PartPair, Shape, bake

__all__ = ["PartContact", "PartPair", "Shape", "bake"]
