"""Reading a model from an MJCF or URDF file."""

import mujoco

from tenonlab.base.errors import FileError
from tenonlab.base.files import locate


def read_model(name: str) -> mujoco.MjSpec:
    path = locate(name)
    if not path.is_file():
        raise FileError(f"There is no model file {path}. Name an MJCF or URDF file.")
    try:
        spec = mujoco.MjSpec.from_file(str(path))
    except ValueError as error:
        raise FileError(f"{path} is not valid MJCF or URDF: {str(error).strip()}") from None
    spec.compiler.fusestatic = False  # Terms select bodies such as feet by name.
    return spec
