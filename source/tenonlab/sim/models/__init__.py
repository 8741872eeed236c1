"""Reading a robot or an object from an MJCF or URDF file.

`read.py` tells the two formats apart, and passes the file to `mjcf.py` or to `urdf/`.
"""

from tenonlab.sim.models.read import read_model

__all__ = ["read_model"]
