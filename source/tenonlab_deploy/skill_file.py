"""Reading `skill.onnx`: its graph and its constants. docs/formats.md gives the format."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import onnxruntime

from tenonlab_deploy.arguments import as_path
from tenonlab_deploy.driver import Array, SetupError

FILE_NAME = "skill.onnx"
METADATA_KEY = "tenonlab_skill"
FORMAT_VERSION = 2
_INPUTS = ["part", "socket_pose", "tool_pose", "wrench", "state"]
_OUTPUTS = {  # by the format's version
    1: ["target", "seated", "next_state"],
    2: ["target", "seated", "hand_open", "next_state"],
}


@dataclass(frozen=True)
class Turning:
    """How the tool turns a thread or a bayonet.

    Attributes:
        start_yaw: rad about the working frame's z, from the pose `grasp` to that at the start.
        least_yaw, most_yaw: Likewise, the range that the tool turns through.
        open_width: m that the fingers open to for a regrip. None if there is never one.
    """

    start_yaw: float
    least_yaw: float
    most_yaw: float
    open_width: float | None


@dataclass(frozen=True)
class Part:
    """One assembly. The working frame has its origin at the seated plug's lower end, and z out.

    Attributes:
        index: The graph's input `part`.
        name: Its id, as in `task.assembly_id`.
        digest: A hash of its meshes and its grasp.
        file_from_working: (4, 4) the working frame in the files' frame, which is scaled to metres.
        grasp: (4, 4) the tool's pose in the frame of the plug's file.
        grasp_width: m between the pads.
        plug_mass: kg, as simulated.
        depth: m that the plug rises from its seat until it is clear of the socket.
        start_height: m above the seat at which the skill starts.
        box: (2, 3) m. The least and the most that the tool's position may be off its seated one,
            along the working frame's axes.
        turning: None for a straight push.
    """

    index: int
    name: str
    digest: str
    file_from_working: Array
    grasp: Array
    grasp_width: float
    plug_mass: float
    depth: float
    start_height: float
    box: Array
    turning: Turning | None = None


@dataclass(frozen=True)
class Limits:
    """What makes the skill fail, and what bounds its targets.

    Attributes:
        timeout: s.
        force_limit: N, after the tare, that may not be held.
        peak_force_limit: N that no reading may show.
        overshoot: m that the tool may go past the seat.
        tilt_limit: rad that the tool may turn from its seated pose.
        reach: m from the tool to a target, at the most.
        turn: rad from the tool to a target, at the most.
    """

    timeout: float
    force_limit: float
    peak_force_limit: float
    overshoot: float
    tilt_limit: float
    reach: float
    turn: float


class SkillFile:
    """A checked `skill.onnx`, given by its own path or by its run's folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = _find(as_path(path))
        self._session = _open(self.path)
        text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if text is None:
            raise SetupError(
                f"{self.path} is an ONNX model, but no skill. Name an assembly run's {FILE_NAME}."
            )
        try:
            self._read(json.loads(text))
        except SetupError:
            raise
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            raise SetupError(f"{self.path} is damaged ({error!r}). Copy it again.") from None

    def part(self, name: str | None) -> Part:
        """The part of this name. None will do for a skill of one part."""
        if name is None and len(self.parts) == 1:
            return self.parts[0]
        for part in self.parts:
            if part.name == name:
                return part
        names = ", ".join(repr(part.name) for part in self.parts)
        problem = "holds several parts" if name is None else f"has no part {name!r}"
        raise SetupError(f"{self.path} {problem}. Give `part` as one of: {names}.")

    def run(self, part: Part, *arrays: Array) -> list[Array]:
        """The graph's outputs for a socket's pose, a tool's pose, a wrench and a state."""
        feed = dict(zip(_INPUTS, (np.array([part.index], np.int64), *arrays), strict=True))
        return self._session.run(self._outputs, feed)

    def _read(self, data: Mapping[str, object]) -> None:
        version = data["format_version"]
        if version not in _OUTPUTS:
            raise SetupError(
                f"{self.path} has format version {version}, and this tenonlab_deploy reads "
                f"up to version {FORMAT_VERSION}. Upgrade it to the Tenon Lab that wrote the file."
            )
        self._outputs = _OUTPUTS[version]
        self.rate = _positive(data, "rate")
        self.stiffness = _array(data, "stiffness", 6)
        self.damping = _array(data, "damping", 6)
        self.limits = Limits(*(_positive(data, field.name) for field in fields(Limits)))
        parts = data["parts"]
        if not isinstance(parts, list) or not parts:
            raise ValueError("it lists no parts")
        self.parts = [_part(index, part) for index, part in enumerate(parts)]

        shapes = {each.name: each.shape for each in self._session.get_inputs()}
        outputs = [each.name for each in self._session.get_outputs()]
        if list(shapes) != _INPUTS or outputs != self._outputs:
            raise ValueError("its graph has other inputs or outputs")
        (self.state_size,) = map(int, shapes["state"])


def _find(path: Path) -> Path:
    if os.path.isdir(path):  # noqa: PTH112 (pathlib raises for a name that is too long)
        if not os.path.isfile(path / FILE_NAME):  # noqa: PTH113
            raise SetupError(
                f"{path} holds no {FILE_NAME}. Name the folder of a finished assembly run. "
                "For an older run, `tenonlab play checkpoint=RUN run_dir=FOLDER` writes one, "
                "or says why that policy can have none."
            )
        return path / FILE_NAME
    if not os.path.isfile(path):  # noqa: PTH113
        raise SetupError(f"There is no {path}. Name an assembly run's folder, or its {FILE_NAME}.")
    return path


def _open(path: Path) -> onnxruntime.InferenceSession:
    try:
        content = path.read_bytes()  # From bytes, a model cannot refer to other files.
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # More would only spin beside the robot's real-time thread.
    options.enable_mem_reuse = False  # The tensors are tiny, and this saves a tenth of a step.
    options.log_severity_level = 4  # Errors are raised anyway.
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no narrower base class.
        raise SetupError(
            f"{path} is no skill, or is damaged. Name an assembly run's {FILE_NAME}. "
            f"ONNX Runtime {onnxruntime.__version__} says: {str(error).strip()[:200]}"
        ) from None


def _part(index: int, data: Mapping[str, object]) -> Part:
    return Part(
        index=index,
        name=str(data["name"]),
        digest=str(data["digest"]),
        file_from_working=_array(data, "file_from_working", 4, 4),
        grasp=_array(data, "grasp", 4, 4),
        grasp_width=float(_array(data, "grasp_width")),
        plug_mass=float(_array(data, "plug_mass")),
        depth=float(_array(data, "depth")),
        start_height=float(_array(data, "start_height")),
        box=_array(data, "box", 2, 3),
        turning=_turning(data["turning"]) if "turning" in data else None,  # type: ignore[arg-type]
    )


def _turning(data: Mapping[str, object]) -> Turning:
    return Turning(
        start_yaw=float(_array(data, "start_yaw")),
        least_yaw=float(_array(data, "least_yaw")),
        most_yaw=float(_array(data, "most_yaw")),
        open_width=None if data["open_width"] is None else _positive(data, "open_width"),
    )


def _array(data: Mapping[str, object], key: str, *shape: int) -> Array:
    array = np.array(data[key], dtype=np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"'{key}' must be finite, and of shape {shape}")
    array.flags.writeable = False
    return array


def _positive(data: Mapping[str, object], key: str) -> float:
    value = float(_array(data, key))
    if value <= 0:
        raise ValueError(f"'{key}' must be above 0")
    return value
