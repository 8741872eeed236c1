"""Files of parts as vertices and polygons. Materials, normals and colours are never read.

General loaders, trimesh's among them, fan concave polygons, which covers a socket's hole. They also
return what they could read of a file that was cut short. These readers keep each polygon whole, and
refuse such a file.
"""

from functools import partial
from pathlib import Path

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab_tasks.assembly.parts import suffixes
from tenonlab_tasks.assembly.parts.formats import glb, obj, ply, step, stl, three_mf
from tenonlab_tasks.assembly.parts.formats.common import (
    MAX_BYTES,
    DamagedError,
    Polygons,
    check_face_count,
)

_READERS = {
    ".obj": obj.read,
    ".stl": stl.read,
    ".ply": ply.read,
    ".3mf": three_mf.read,
    ".glb": glb.read,
}
_LFS_POINTER = b"version https://git-lfs"


def read(path: Path, deviation: float = 10e-6) -> Polygons:
    """Read a file, or raise a FileError that says what is wrong with it.

    Args:
        path: Its suffix tells its format.
        deviation: For STEP, how far a triangle may lie from its surface, in m.
    """
    if not suffixes.is_read(path):
        raise FileError(suffixes.why_not_read(path))
    is_step = suffixes.is_step(path)
    reader = partial(step.read, deviation=deviation) if is_step else _READERS[path.suffix.lower()]
    try:
        _check_file(path)
        with np.errstate(all="ignore"):  # What is not finite is refused below.
            polygons = reader(path)
        _check_polygons(polygons, path)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except DamagedError as error:
        kind = "STEP file" if is_step else "mesh"
        raise FileError(
            f"{path} is not a whole {kind}: {error}. Export or copy it again."
        ) from None
    return polygons


def _check_file(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise FileError(
            f"{path} is over the limit of {MAX_BYTES // 10**6} MB. "
            "Export it with coarser triangles."
        )
    with path.open("rb") as file:
        start = file.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise FileError(
            f"{path} is a Git LFS pointer, not a mesh. Run `git lfs pull` in its repository."
        )
    if not start:
        raise DamagedError("it is empty")


def _check_polygons(polygons: Polygons, path: Path) -> None:
    num_triangles = int((polygons.sizes - 2).sum())
    check_face_count(num_triangles, path)
    if not len(polygons.sizes):
        raise DamagedError("it has no faces")
    if polygons.sizes.min() < 3:
        raise DamagedError(f"face {polygons.sizes.argmin() + 1} has fewer than three corners")
    num_vertices = len(polygons.vertices)
    if polygons.corners.min() < 0 or polygons.corners.max() >= num_vertices:
        raise DamagedError(f"a face uses a vertex that is not among its {num_vertices}")
    is_finite = np.isfinite(polygons.vertices).all(axis=1)
    if not is_finite.all():
        raise DamagedError(f"vertex {is_finite.argmin() + 1} is not finite")
