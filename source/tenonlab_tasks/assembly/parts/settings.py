"""A part's settings: from the `assembly.yaml` beside its meshes, and from the run.

The units, the axis and the mate say what the files hold, so the file's win, and the run's serve the
parts that state none. The others are choices, and there the run's win.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from tenonlab.base.errors import BadKeyError, ConfigError, FileError
from tenonlab.base.files import check_version
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import ConfigData, Range, convert, parse, require_positive
from tenonlab.config.yaml_file import read_yaml_mapping
from tenonlab_tasks.assembly.parts import suffixes
from tenonlab_tasks.assembly.parts.source import Source, settings_file

FORMAT_VERSION = 1
PLUG_DENSITY = 1200.0  # kg/m³

SymmetrySetting = int | Literal["auto", "none", "continuous"]

_OF_THE_FILES = ("units", "axis", "mate")
_PITCHES = (0.2e-3, 0.02)  # m
_MAX_LENGTH = 0.05  # m. A tolerance beyond this was meant as millimetres.
_MAX_DEGREES = {"tilt_degrees": 90.0, "yaw_degrees": 180.0}
_DENSITIES = (30.0, 30_000.0)  # kg/m³: from rigid foam to beyond any metal
_MAX_ORDER = 1000


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    """How near its seat a plug counts as seated. None leaves a value to the file or the default.

    Attributes:
        sideways: In m.
        depth: The m that it may be above or below its seat, or its [lowest, highest] height.
        tilt_degrees: Of its axis.
        yaw_degrees: From the nearest yaw that fits alike.
    """

    sideways: float | None = None
    depth: float | Range | None = None
    tilt_degrees: float | None = None
    yaw_degrees: float | None = None

    def __post_init__(self) -> None:
        require_positive(self, "sideways", *_MAX_DEGREES)
        if not isinstance(self.depth, tuple):
            require_positive(self, "depth")
        lowest, highest = self.heights or (-_MAX_LENGTH, _MAX_LENGTH)
        if not lowest <= 0 <= highest or lowest == highest:
            raise BadKeyError(
                "depth",
                f"must reach from below the seat to above it, as [-0.006, 0.002] does, and is "
                f"[{lowest}, {highest}].",
            )
        for name, length in (("sideways", self.sideways or 0), ("depth", max(-lowest, highest))):
            if length > _MAX_LENGTH:
                raise BadKeyError(
                    name, f"is in metres, and at most {_MAX_LENGTH}. For 1 mm, write 0.001."
                )
        for name, most in _MAX_DEGREES.items():
            if (getattr(self, name) or 0) > most:
                raise BadKeyError(name, f"must be at most {most:g}, and is {getattr(self, name)}.")

    @property
    def heights(self) -> tuple[float, float] | None:
        """`depth` as the lowest and the highest height, in m above the seat."""
        if self.depth is None or isinstance(self.depth, tuple):
            return self.depth
        return -self.depth, self.depth


@dataclass(frozen=True, kw_only=True)
class MateSettings:
    """How the plug goes in.

    Attributes:
        type: None leaves it to the file, and is otherwise "straight", or "thread" with a pitch.
        pitch: A thread's, in m. None finds it from the meshes, which also show the thread's hand.
            A negative one says that it is left-handed.
    """

    type: Literal["straight", "thread", "bayonet"] | None = None
    pitch: float | None = None

    def __post_init__(self) -> None:
        if self.pitch is None:
            return
        if self.type is None:
            object.__setattr__(self, "type", "thread")  # The dataclass is frozen.
        if self.type != "thread":
            problem = f"is for a thread, and the mate is {self.type}. Leave the pitch out."
            raise BadKeyError("pitch", problem)
        least, most = _PITCHES
        if not least <= abs(self.pitch) <= most:
            meant = self.pitch if least <= abs(self.pitch) / 1000 <= most else 2
            raise BadKeyError(
                "pitch",
                f"is in metres, from {least:g} to {most:g}, and is {self.pitch:g}. "
                f"For {meant:g} mm, write {meant / 1000:g}.",
            )

    def __str__(self) -> str:
        return str(self.type) if self.pitch is None else f"{{type: thread, pitch: {self.pitch:g}}}"


_BUILT_IN_MATES = {
    "bayonet": MateSettings(type="bayonet"),
    "nut_and_bolt": MateSettings(type="thread"),
}


@dataclass(frozen=True, kw_only=True)
class PartSettings:
    """What a file or a run says of one part. None says nothing.

    Attributes:
        units: The files' unit of length.
        axis: The direction in the files along which the plug leaves.
        density: The plug's, in kg/m³.
        symmetry: How many yaws fit alike. "auto" finds that from the meshes.
        tolerances: Those of `seated`.
        mass: The plug's, in kg, in place of its density.
        plug: In a file that holds both parts, the names of the plug's solids.
        socket: Likewise. By default it is all the rest.
        mate: How the plug goes in.
    """

    units: str | None = None
    axis: str | None = None
    density: float | None = None
    symmetry: SymmetrySetting | None = None
    tolerances: Tolerances = field(default_factory=Tolerances)
    mass: float | None = None
    plug: str | tuple[str, ...] | None = None
    socket: str | tuple[str, ...] | None = None
    mate: MateSettings | None = None

    def __post_init__(self) -> None:
        if self.mate == MateSettings():
            object.__setattr__(self, "mate", None)  # The dataclass is frozen.
        least, most = _DENSITIES
        if self.density is not None and not least <= self.density <= most:
            raise BadKeyError(
                "density",
                f"is in kg/m³, from {least:g} to {most:g}, and is {self.density:g}. Steel is 7850.",
            )
        require_positive(self, "mass")
        if self.mass is not None and self.density is not None:
            raise BadKeyError(
                "mass", "is given, and so is the density. Leave one out, or set it to null."
            )
        if isinstance(self.symmetry, int) and not 1 <= self.symmetry <= _MAX_ORDER:
            raise BadKeyError(
                "symmetry",
                f"is the number of yaws that fit alike, from 1 to {_MAX_ORDER}, and is "
                f"{self.symmetry}. For any yaw, write continuous.",
            )


def read_settings(source: Source) -> PartSettings:
    """What the part's `assembly.yaml` says; nothing if it has none.

    Raises:
        FileError: If the file cannot be read, or holds a key or a value that is not allowed.
    """
    path = settings_file(source)
    if path is None:
        return PartSettings()
    data = read_yaml_mapping(path, example="units: mm")
    if "task" in data:  # The task's own config has this name too.
        warn_once(f"{path} is a task's config, so no settings of {source.name} are read from it.")
        return PartSettings()
    try:
        version = convert(data.pop("format_version", FORMAT_VERSION), int, "format_version")
        check_version(path, version, FORMAT_VERSION)
        if isinstance(data.get("mate"), str):
            data["mate"] = {"type": data["mate"]}
        return parse(PartSettings, data)
    except BadKeyError as error:
        raise FileError(f"{path}: {error}") from None


def settle(source: Source, given: PartSettings) -> PartSettings:
    """The settings in force for a part. Each value that gives way to another is warned of.

    Args:
        source: The part, whose folder may hold settings.
        given: What the run or the command was told, without its defaults.
    """
    own = _without_overruled_weight(source, read_settings(source), given)
    settings = _choose(source, _flat(own), _flat(given))
    tolerances = _choose(source, asdict(own.tolerances), asdict(given.tolerances), "tolerances.")
    if source.is_built_in and settings["mate"] is None:
        settings["mate"] = _BUILT_IN_MATES.get(source.name)
    return replace(PartSettings(**settings), tolerances=Tolerances(**tolerances))


def plug_mass(name: str, settings: PartSettings, volume: float) -> float:
    """In kg, for the plug of the assembly `name`, whose volume is in m³.

    Raises:
        ConfigError: If the settings give a mass that no material would.
    """
    if settings.mass is None:
        return (settings.density or PLUG_DENSITY) * volume
    least, most = _DENSITIES
    if not least <= settings.mass / volume <= most:
        raise ConfigError(
            f"{name}: a mass of {settings.mass:g} kg would give its plug a density of "
            f"{settings.mass / volume:,.0f} kg/m³, and that must be {least:g} to {most:,.0f}. "
            f"Give the mass in kg: in steel, this plug has {7850 * volume:.3g}."
        )
    return settings.mass


def names_of_solids(source: Source) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the plug's solids, and of the socket's. Either is empty if none is given."""
    own = read_settings(source)
    if not source.is_one_file and (own.plug or own.socket):
        raise FileError(
            f"{settings_file(source)}: `plug` and `socket` name solids of one file that holds both "
            "parts, and here each part has its own. Leave them out."
        )
    chosen = _choose(source, {"plug": own.plug}, {"plug": source.plug_name})
    plug, socket = (
        (names,) if isinstance(names, str) else names or ()
        for names in (chosen["plug"], own.socket)
    )
    return plug, socket


@contextmanager
def blaming_the_file(source: Source) -> Iterator[None]:
    """Where an error names a task's key that the part's file overrules, name the file's."""
    try:
        yield
    except ConfigError as error:
        own = read_settings(source)
        message = str(error)
        if own.mate is not None:
            message = _with_mates_as_in_a_file(message)
        for name in _OF_THE_FILES:
            if getattr(own, name) is not None:
                message = re.sub(rf"task\.{name}=([+-]?\w+)", rf"`{name}: \1`", message)
                message = message.replace(f"task.{name}", f"`{name}`")
        if message != str(error):
            message = f"{settings_file(source)}: {message}"
        if "task.axis=+y" in str(error) and any(map(suffixes.is_gltf, source.files)):
            message += " In glTF, +y is up."
        if message == str(error):
            raise
        raise ConfigError(message) from None


def _with_mates_as_in_a_file(message: str) -> str:
    pitch = r"task\.mate\.pitch=([\w.-]*\w)"
    thread = r"`mate: {type: thread, pitch: \1}`"
    message = re.sub(rf"(?:task\.mate\.type=thread )?{pitch}", thread, message)
    return re.sub(r"task\.mate\.type=(\w+)", r"`mate: \1`", message)


def _without_overruled_weight(
    source: Source, own: PartSettings, given: PartSettings
) -> PartSettings:
    """The mass and the density are one choice, so the run's of either overrules the file's."""
    for name, other in (("mass", "density"), ("density", "mass")):
        if getattr(own, name) is not None and getattr(given, other) is not None:
            warn_once(
                f"{settings_file(source)} has `{name}: {getattr(own, name)}`. "
                f"It is overruled by the {other} that was given."
            )
            return replace(own, mass=None, density=None)
    return own


def _flat(settings: PartSettings) -> ConfigData:
    return {name: value for name, value in vars(settings).items() if name != "tolerances"}


def _choose(source: Source, own: ConfigData, given: ConfigData, prefix: str = "") -> ConfigData:
    chosen = {}
    for name in own:
        file_wins = name in _OF_THE_FILES
        first, second = (own[name], given[name]) if file_wins else (given[name], own[name])
        chosen[name] = second if first is None else first
        if None not in (first, second) and _spelt(first) != _spelt(second):
            outcome = "That is used, and not" if file_wins else "It is overruled by"
            warn_once(
                f"{settings_file(source)} has `{prefix}{name}: {_spelt(own[name])}`. "
                f"{outcome} the {_spelt(given[name])} that was given."
            )
    return chosen


def _spelt(value: object) -> str:
    text = str(list(value) if isinstance(value, tuple) else value).strip().lower()
    return f"+{text}" if text in ("x", "y", "z") else text
