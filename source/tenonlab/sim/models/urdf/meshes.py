"""Finding and reading a URDF's meshes, whose paths were written for another machine."""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.base.files import locate
from tenonlab.base.inputs import note_input
from tenonlab.sim.models.urdf.attributes import listed
from tenonlab.sim.models.urdf.collada import parse_collada, shapes_only, unit_length

_COLLADA = ".dae"
_COPY_SUFFIXES = (".stl", ".obj", ".ply", ".off", ".glb")


class Mesh(NamedTuple):
    vertices: np.ndarray
    """(vertices, 3) in the file's own frame, m. A format without a unit is taken to be in m."""
    faces: np.ndarray
    """(faces, 3) indices of vertices."""
    path: Path


def load_meshes(
    robot: Element, folder: Path, mesh_folder: str, collides: bool
) -> tuple[dict[str, Mesh], list[str]]:
    """Read every mesh, and put an alias in place of its file name in the URDF.

    MuJoCo names a mesh by its file's stem, which two files may share. No two aliases are the same.
    A visual mesh that cannot be read is left out. A collision mesh that cannot is an error, since
    its link would pass through things.

    Args:
        robot: The URDF's root element, which is edited in place.
        folder: The folder of the URDF.
        mesh_folder: The `meshdir` of its `<mujoco>` element, or an empty string.
        collides: False if the collision meshes count as visual ones.

    Returns:
        The meshes by alias, and a sentence on each repair.
    """
    meshes: dict[str, Mesh] = {}
    aliases: dict[str, str] = {}  # By the file name as it is written.
    left_out: dict[str, list[str]] = {}  # File names, by what is wrong with them.
    replaced: list[str] = []
    for link in robot.findall("link"):
        for shape in link.findall("collision") + link.findall("visual"):
            element = shape.find("geometry/mesh")
            if element is None:
                continue
            written = element.get("filename", "")
            if written not in aliases:
                try:
                    files = _find_mesh(written, folder, mesh_folder)
                    mesh = _read_first(files)
                except FileError as problem:
                    if shape.tag == "collision" and collides:
                        raise _collision_mesh_error(link, written, problem, folder) from None
                    link.remove(shape)
                    left_out.setdefault(str(problem), []).append(written)
                    continue
                if not unquote(written).strip().lower().endswith(mesh.path.suffix.lower()):
                    replaced.append(written)
                # Release 2c07e26 had no geom for these, and its stored state is told by this name.
                prefix = "collada" if files[-1].suffix.lower() == _COLLADA else "mesh"
                aliases[written] = f"{prefix}{len(meshes)}_.stl"
                meshes[aliases[written]] = mesh
            element.set("filename", aliases[written])

    repairs = [
        f"left out each visual mesh that {reason}: {len(names)}, such as '{names[0]}'"
        for reason, names in left_out.items()
    ]
    if replaced:
        repairs.append(
            f"used a copy in another format for {listed(replaced)}, which cannot be found or "
            "read: check that the size is right"
        )
    return meshes, repairs


def _collision_mesh_error(
    link: Element, written: str, problem: FileError, folder: Path
) -> FileError:
    return FileError(
        f"link '{link.get('name')}' collides as the mesh '{written}', which {problem}. "
        f"Put an STL or OBJ file of that name in {folder}, or remove that <collision>. "
        "An arm that touches only parts needs none: give its robot file `collisions: false`."
    )


def _find_mesh(written: str, folder: Path, mesh_folder: str) -> list[Path]:
    """The file itself if its format can be read, and then the copies beside it in other formats."""
    unreadable = None
    collada: list[Path] = []
    for path in _candidates(written, folder, mesh_folder):
        if not os.path.isdir(path.parent):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
            continue
        # By lower-case name, since the path may have been written on Windows.
        neighbours = {entry.name.lower(): entry for entry in path.parent.iterdir()}
        found = path if path.is_file() else neighbours.get(path.name.lower())
        if found is not None and found.suffix.lower() in _COPY_SUFFIXES:
            return [found]
        if found is not None and found.suffix.lower() == _COLLADA:
            collada = collada or [found]  # Its copy may lie in a later place.
        unreadable = unreadable or found
        copies = [neighbours.get(path.stem.lower() + suffix) for suffix in _COPY_SUFFIXES]
        files = [copy for copy in copies if copy is not None]
        if files:
            return collada + files
    if collada:
        return collada
    if unreadable is None:
        raise FileError("cannot be found")
    raise FileError(f"is a {unreadable.suffix.lower()} file, which cannot be read")


def _candidates(written: str, folder: Path, mesh_folder: str) -> list[Path]:
    """Where to look for a mesh, from the likeliest place to the least."""
    scheme, _, path = written.strip().replace("\\", "/").rpartition("://")
    if scheme:
        path = unquote(path)
    steps = [step for step in path.split("/") if step not in ("", ".", "..")]
    if not steps:
        return []

    # Where the path says.
    places = [folder / mesh_folder / path, folder / path]

    # Where a package of that name lies: above the URDF, in ROS, or among Python's.
    if scheme in ("package", "model"):
        places += [parent / path for parent in (*folder.parents, *_ros_package_folders())]
        with suppress(FileError):
            places.append(locate(f"package://{path}"))

    # Ever shorter tails of the path, around the URDF.
    for start in range(len(steps)):
        for parent in (folder / mesh_folder, folder, folder.parent, folder.parent.parent):
            places.append(parent.joinpath(*steps[start:]))
    return places


def _ros_package_folders() -> list[Path]:
    ros1 = os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep)
    ros2 = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    folders = [Path(folder) for folder in ros1 if folder]
    folders += [Path(prefix, "share") for prefix in ros2 if prefix]
    return folders


def _read_first(files: list[Path]) -> Mesh:
    """The first file, or if that is a COLLADA file that cannot be read, its copy in its unit."""
    if files[0].suffix.lower() != _COLLADA:
        return _read_mesh(files[0])
    unit = 1.0
    try:
        document = parse_collada(files[0])
        unit = unit_length(document)
        return _read_mesh(files[0], unit, shapes_only(document))
    except FileError:
        if len(files) == 1:
            raise
        return _read_mesh(files[1], unit)


def _read_mesh(path: Path, unit: float = 1.0, content: bytes | None = None) -> Mesh:
    import trimesh  # Slow to import, and most robots need none.

    file_type = path.suffix.lower().removeprefix(".")
    try:
        note_input(path)
        file = io.BytesIO(content or path.read_bytes())
        mesh = trimesh.load_mesh(file, file_type, skip_materials=True, ignore_broken=False)
        vertices = np.asarray(mesh.vertices) * unit
        faces = np.asarray(mesh.faces)
    except Exception:  # Damage shows as any error of any parser.
        raise FileError("is damaged") from None
    if len(vertices) < 4 or not len(faces) or np.linalg.matrix_rank(vertices - vertices[0]) < 3:
        raise FileError("is empty or flat")
    return Mesh(vertices, faces, path)
