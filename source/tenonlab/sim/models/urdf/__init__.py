"""URDF files as their makers publish them: repaired where that is safe, then given to MuJoCo's own reader."""

from tenonlab.sim.models.urdf.reader import read_urdf

__all__ = ["read_urdf"]
