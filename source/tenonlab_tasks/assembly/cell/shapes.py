"""The boxes and meshes that a config gives for a gripper or a fixture."""

import numpy as np
import trimesh

from tenonlab.base.files import locate
from tenonlab.base.inputs import note_input
from tenonlab.sim.arm_cfg import ShapeCfg
from tenonlab_tasks.assembly.cell.placement import turn_of
from tenonlab_tasks.assembly.parts.polygons import Mesh
from tenonlab_tasks.assembly.parts.reading import read_solid


def mesh_of(shape: ShapeCfg, largest: float) -> Mesh:
    """The shape in metres, turned as it says. A box is centred, and a file keeps its origin.

    Args:
        shape: Its keys.
        largest: m. A file that is longer than this is taken to be in the wrong unit.
    """
    if shape.mesh is None:
        box = trimesh.creation.box(shape.size)
        mesh = Mesh(np.array(box.vertices), np.array(box.faces))
    else:
        path = locate(shape.mesh)
        mesh = read_solid(path, shape.units, largest)
        note_input(path)
    return Mesh(turn_of(shape.rpy_degrees).apply(mesh.vertices), mesh.faces)
