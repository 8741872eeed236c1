"""The manifest inside an exported policy: what its inputs and outputs mean.

It is JSON, and reading it imports nothing that it names. docs/export.md gives the format.
"""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tenonlab.base.errors import BadKeyError, FileError
from tenonlab.base.files import check_version
from tenonlab.base.schema import ConfigData, parse, require_positive

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
"""Its name among a TorchScript file's extra files, and among an ONNX file's metadata."""
TORCHSCRIPT_NAME = "policy.pt"
ONNX_NAME = "policy.onnx"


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
    params: ConfigData
    noise: ConfigData | None
    clip: list[float] | None
    scale: float | list[float]
    delay: list[int]
    """The least and the most lag, in control steps."""
    shape: list[int] | None = None
    """An image's channels, height and width. Its group is then an input of its own."""


@dataclass(kw_only=True)
class ActionInfo:
    """A term that takes `size` columns of the output."""

    name: str
    size: int
    func: str
    params: ConfigData
    mapping: ConfigData
    """How those columns become targets: the term's `describe()`."""


@dataclass(kw_only=True)
class CommandInfo:
    """A command that the policy was trained to follow."""

    name: str
    size: int
    ranges: list[tuple[float, float]] | None
    """The lowest and highest of each value in training, if the term tells them."""

    def __post_init__(self) -> None:
        require_positive(self, "size")
        if self.ranges is None:
            return
        is_ordered = all(low <= high for low, high in self.ranges)
        if len(self.ranges) != self.size or not is_ordered:
            raise BadKeyError(
                "ranges", f"expected {self.size} pairs [low, high], got {self.ranges}."
            )


@dataclass(kw_only=True)
class JointInfo:
    """A joint's default position and its servo, before any domain randomisation.

    The units are a hinge's. A slide has m in place of rad, and N in place of N m.
    """

    default_pos: float  # rad
    stiffness: float = 0.0  # N m/rad
    damping: float = 0.0  # N m s/rad
    effort_limit: float | None = None  # N m
    effort_range: tuple[float, float] | None = None  # N m
    """Only where the two directions differ. `effort_limit` is then the larger."""
    saturation_effort: float | None = None  # N m
    velocity_limit: float | None = None  # rad/s
    """These two are a DC motor's."""


@dataclass(kw_only=True)
class SensorInfo:
    """A scene component that an observation reads."""

    func: str
    params: ConfigData


@dataclass(kw_only=True)
class RecurrentInfo:
    """The memory of a recurrent policy."""

    type: str
    layers: int
    size: int


@dataclass(kw_only=True)
class Manifest:
    """All that a program needs to feed an exported policy and to use its output."""

    task: str
    control_rate: float
    """Calls of the policy per second."""
    observations: list[ObservationInfo]
    actions: list[ActionInfo]
    commands: list[CommandInfo] = field(default_factory=list)
    joints: dict[str, dict[str, JointInfo]] = field(default_factory=dict)
    """By entity, then by joint in the model's order."""
    recurrent: RecurrentInfo | None = None
    sensors: dict[str, SensorInfo] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_positive(self, "control_rate")

    def to_json(self) -> str:
        data = {"format_version": FORMAT_VERSION, **asdict(self)}
        # An earlier release refuses a key that it lacks, so these are left out while empty.
        if not self.sensors:
            del data["sensors"]
        for observation in data["observations"]:
            if observation["shape"] is None:
                del observation["shape"]
        for joints in data["joints"].values():
            for joint in joints.values():
                for key in ("effort_range", "saturation_effort", "velocity_limit"):
                    if joint[key] is None:
                        del joint[key]
        return json.dumps(data, indent=1, allow_nan=False)


def read_manifest(path: Path) -> Manifest | None:
    """Read an exported policy's manifest, without Torch.

    Args:
        path: A TorchScript file, such as a run's `policy.pt`.

    Returns:
        Its manifest, or None if it is a plain TorchScript file that has none.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            member = _manifest_member(archive)
            if member is None:
                return None
            data = json.loads(archive.read(member))
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise FileError(
            f"Cannot read the manifest of {path} ({error}). Copy or export the policy again."
        ) from None
    version = data.pop("format_version", None) if isinstance(data, dict) else None
    check_version(path, version, FORMAT_VERSION)
    try:
        return parse(Manifest, data)
    except BadKeyError as error:
        raise FileError(
            f"The manifest of {path} is damaged at {error} Export the policy again."
        ) from None


def _manifest_member(archive: zipfile.ZipFile) -> str | None:
    """Torch puts everything in one folder, named after the file as it was first saved."""
    for member in archive.namelist():
        if member.partition("/")[2] == f"extra/{MANIFEST_NAME}":
            return member
    return None
