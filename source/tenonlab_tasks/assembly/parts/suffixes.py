"""The formats that are read, and what to export in place of those that are not."""

import re
from pathlib import Path

MESHES = (".obj", ".stl", ".ply")  # These state no unit.
STEP = (".step", ".stp")
READ = (*MESHES, *STEP, ".3mf", ".glb")  # Where a folder has a part in several, the first is used.
READ_BY_NAME = "STEP, 3MF, GLB, STL, OBJ or PLY"

_AS_STEP = "Export it as STEP."
_AS_GLB = "Export it as GLB or STL."
# The format's name, its suffixes, and the cure.
_NOT_READ = (
    ("a SolidWorks file", "sldprt sldasm", "In SolidWorks, save it as STEP."),
    ("an Inventor file", "ipt iam", "In Inventor, export it as STEP."),
    ("a Fusion file", "f3d f3z", "In Fusion, export it as STEP."),
    ("a CATIA file", "catpart catproduct cgr 3dxml", "In CATIA, save it as STEP."),
    ("a Creo, NX or Solid Edge file", "prt asm", _AS_STEP),
    ("a Solid Edge file", "par psm", "In Solid Edge, save it as STEP."),
    ("a FreeCAD file", "fcstd", "In FreeCAD, export it as STEP."),
    ("a Rhino file", "3dm", "In Rhino, export it as STEP."),
    ("a Parasolid file", "x_t x_b xmt_txt xmt_bin", _AS_STEP),
    ("an ACIS file", "sat sab", _AS_STEP),
    ("a JT file", "jt", _AS_STEP),
    ("an IGES file", "igs iges", _AS_STEP),
    ("an OpenCASCADE file", "brep brp", _AS_STEP),
    ("an AutoCAD file", "dwg dxf", "Export its solids as STEP or STL."),
    (
        "a drawing",
        "slddrw idw catdrawing",
        "Open the model that it shows, and export that as STEP.",
    ),
    ("an OpenSCAD program", "scad", "Render it, and export it as 3MF or STL."),
    ("a SketchUp file", "skp", _AS_GLB),
    ("a Blender file", "blend", _AS_GLB),
    ("an FBX file", "fbx", _AS_GLB),
    ("a COLLADA file", "dae", _AS_GLB),
    ("a USD file", "usd usda usdc usdz", _AS_GLB),
    ("a VRML or X3D file", "wrl vrml x3d", "Export it as STEP or STL."),
    ("an AMF file", "amf", "Export it as 3MF."),
    ("glTF as text", "gltf", "Export it as binary glTF, which ends in .glb."),
    ("STEP as XML", "stpx stpxz", "Export it as plain STEP, which ends in .step."),
    ("compressed STEP", "stpz", "Unpack it, or export it as plain STEP, which ends in .step."),
    ("an archive", "zip gz tgz 7z rar", "Unpack it, and name the part's files."),
)
_KIND_AND_CURE = {
    f".{suffix}": (kind, cure) for kind, suffixes, cure in _NOT_READ for suffix in suffixes.split()
}
_VERSION = re.compile(r"(?<=\.(?:prt|asm))\.\d+$")  # Creo numbers its saves: pin.prt.3


def is_read(path: Path) -> bool:
    return path.suffix.lower() in READ


def is_step(path: Path) -> bool:
    return path.suffix.lower() in STEP


def is_gltf(path: Path) -> bool:
    return path.suffix.lower() == ".glb"


def is_known_and_not_read(path: Path) -> bool:
    """Whether its name says that it holds parts, in a format that is not read."""
    return _suffix(path) in _KIND_AND_CURE


def why_not_read(path: Path) -> str:
    """The refusal of a file whose format is not read, with what to export."""
    if not is_known_and_not_read(path):
        return f"{path} is not named as a {READ_BY_NAME} file. Export the part as one of these."
    kind, cure = _KIND_AND_CURE[_suffix(path)]
    return f"{path} is {kind}, which Tenon Lab cannot read. {cure}"


def _suffix(path: Path) -> str:
    return Path(_VERSION.sub("", path.name.lower())).suffix
