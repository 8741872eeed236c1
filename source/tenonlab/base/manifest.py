"""The manifest inside an exported policy: what its inputs and outputs mean. docs/export.md gives the format.

It is JSON, and reading it imports nothing that it names.
"""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tenonlab.base.errors import BadKeyError, FileError
from tenonlab.base.files import check_version
from tenonlab.base.schema import parse, require_positive

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
"""Its name among the extra files of a TorchScript file, and among the metadata of an ONNX file."""
TORCHSCRIPT_NAME, ONNX_NAME = "policy.pt", "policy.onnx"


@dataclass(kw_only=True)
class ObservationInfo:
    """A term that fills `size * history_length` columns of the input."""

    name: str
    group: str
    size: int
    history_length: int
    joint_names: list[str] | None
    """The joint behind each value, if the term gives one value per joint."""
    func: str
    params: dict[str, Any]
    noise: dict[str, Any] | None
    clip: list[float] | None
    scale: float | list[float]
    delay: list[int]


@dataclass(kw_only=True)
class ActionInfo:
    """A term that takes `size` columns of the output."""

    name: str
    size: int
    func: str
    params: dict[str, Any]
    mapping: dict[str, Any]
    """How those columns become targets: the term's `describe()`."""


@dataclass(kw_only=True)
class CommandInfo:
    name: str
    size: int
    ranges: list[tuple[float, float]] | None

    def __post_init__(self) -> None:
        require_positive(self, "size")
        if self.ranges is not None and (
            len(self.ranges) != self.size or any(a > b for a, b in self.ranges)
        ):
            raise BadKeyError(
                "ranges", f"expected {self.size} pairs [low, high], got {self.ranges}."
            )


@dataclass(kw_only=True)
class JointInfo:
    """A joint's default position and its servo, before any randomisation."""

    default_pos: float
    stiffness: float = 0.0
    damping: float = 0.0
    effort_limit: float | None = None


@dataclass(kw_only=True)
class RecurrentInfo:
    type: str
    layers: int
    size: int


@dataclass(kw_only=True)
class Manifest:
    task: str
    control_rate: float
    """Calls of the policy per second."""
    observations: list[ObservationInfo]
    actions: list[ActionInfo]
    commands: list[CommandInfo] = field(default_factory=list)
    joints: dict[str, dict[str, JointInfo]] = field(default_factory=dict)
    """By entity, then by joint in the model's order."""
    recurrent: RecurrentInfo | None = None

    def __post_init__(self) -> None:
        require_positive(self, "control_rate")

    def to_json(self) -> str:
        return json.dumps(
            {"format_version": FORMAT_VERSION, **asdict(self)}, indent=1, allow_nan=False
        )


def read_manifest(path: Path) -> Manifest | None:
    """The manifest of a TorchScript file, or None if it is a plain one."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [
                name
                for name in archive.namelist()
                if name.partition("/")[2] == f"extra/{MANIFEST_NAME}"
            ]
            if not names:
                return None
            data = json.loads(archive.read(names[0]))
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise FileError(
            f"Cannot read the manifest of {path} ({error}). Copy or export the policy again."
        ) from None
    check_version(
        path, data.pop("format_version", None) if isinstance(data, dict) else None, FORMAT_VERSION
    )
    try:
        return parse(Manifest, data)
    except BadKeyError as error:
        raise FileError(
            f"The manifest of {path} is damaged at {error} Export the policy again."
        ) from None
