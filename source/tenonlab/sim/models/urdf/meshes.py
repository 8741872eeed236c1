"""Finding and reading a URDF's meshes, whose paths were written for another machine."""

import io
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.base.files import locate

Mesh = tuple[np.ndarray, np.ndarray]
_FORMATS = (".stl", ".obj", ".ply", ".off", ".glb")
_ROS_PATHS = ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")


def load_meshes(
    robot: Element, folder: Path, mesh_folder: str
) -> tuple[dict[str, Mesh], list[str]]:
    """Vertices and faces by the new file names that the elements are given here, and a sentence on each repair."""
    meshes: dict[str, Mesh] = {}
    aliases: dict[str, str] = {}
    left_out: dict[str, list[str]] = {}
    for link in robot.findall("link"):
        for shape in (*link.findall("collision"), *link.findall("visual")):
            if (element := shape.find("geometry/mesh")) is None:
                continue
            written = element.get("filename", "")
            try:
                if written not in aliases:
                    alias = f"mesh{len(meshes)}_.stl"  # MuJoCo names a mesh by its stem, which two files may share.
                    meshes[alias], aliases[written] = (
                        _read(_find(written, folder, mesh_folder)),
                        alias,
                    )
                element.set("filename", aliases[written])
            except FileError as problem:
                if (
                    shape.tag == "collision"
                ):  # Without it the link would pass through things: that is no repair.
                    raise FileError(
                        f"link '{link.get('name')}' collides as the mesh '{written}', which {problem}. "
                        f"Put an STL or OBJ file of that name in {folder}, or remove that <collision>."
                    ) from None
                link.remove(shape)
                left_out.setdefault(str(problem), []).append(written)
    return meshes, [
        f"left out each visual mesh that {problem}: {len(names)}, such as '{names[0]}'"
        for problem, names in left_out.items()
    ]


def _find(written: str, folder: Path, mesh_folder: str) -> Path:
    """The file itself, else a copy of it in a format that can be read, as exporters leave beside a COLLADA file."""
    found = None
    for path in _candidates(written.strip().replace("\\", "/"), folder, mesh_folder):
        if os.path.isdir(path.parent):  # noqa: PTH112 (never raises)
            beside = {
                entry.name.lower(): entry for entry in path.parent.iterdir()
            }  # Windows ignores case.
            same = path if path.is_file() else beside.get(path.name.lower())
            if same is not None and same.suffix.lower() in _FORMATS:
                return same
            if copies := [
                beside[name]
                for suffix in _FORMATS
                if (name := path.stem.lower() + suffix) in beside
            ]:
                return copies[0]
            found = found or same
    raise FileError(
        "cannot be found"
        if found is None
        else f"is a {found.suffix.lower()} file, which cannot be read"
    )


def _candidates(written: str, folder: Path, mesh_folder: str) -> list[Path]:
    """Where the path says, then where such a package lies, then ever shorter tails of it around the URDF."""
    scheme, _, rest = written.rpartition("://")
    rest = unquote(rest) if scheme else rest
    steps = [step for step in rest.split("/") if step not in ("", ".", "..")]
    if not steps:
        return []
    places = [folder / mesh_folder / rest, folder / rest]
    if scheme in ("package", "model"):
        sources, prefixes = (os.environ.get(name, "").split(os.pathsep) for name in _ROS_PATHS)
        shares = [Path(source) for source in sources if source] + [
            Path(p, "share") for p in prefixes if p
        ]
        places += [parent / rest for parent in (*folder.parents, *shares)]
        with suppress(FileError):
            places.append(locate(f"package://{rest}"))
    around = (folder / mesh_folder, folder, folder.parent, folder.parent.parent)
    return places + [
        parent.joinpath(*steps[start:]) for start in range(len(steps)) for parent in around
    ]


def _read(path: Path) -> Mesh:
    import trimesh  # Slow to import, and most robots need none.

    try:
        mesh = trimesh.load_mesh(
            io.BytesIO(path.read_bytes()), path.suffix.lower()[1:], skip_materials=True
        )
        vertices, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    except Exception:  # Damage shows as any error of any parser.
        raise FileError("is damaged") from None
    if len(vertices) < 4 or not len(faces) or np.linalg.matrix_rank(vertices - vertices[0]) < 3:
        raise FileError("is empty or flat")
    return vertices, faces
