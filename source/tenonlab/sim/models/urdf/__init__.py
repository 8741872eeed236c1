"""URDF files as their makers publish them: repaired where that is safe, then read by MuJoCo."""

from tenonlab.sim.models.urdf.to_spec import read_urdf

__all__ = ["read_urdf"]
