"""MuJoCo's `<option>` for a scene: the task's keys first, and then what the model files state."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.sim.cfg import OptionValue, PhysicsCfg, SimCfg
from tenonlab.sim.model_file import ModelFile

Settings = dict[str, OptionValue | bool]
"""Values by the config key that sets them, and as that key takes them."""

# The fields of mjOption in their order, which is that of the bits of `MjSpec.authored.option`.
_FIELDS = """timestep impratio tolerance ls_tolerance noslip_tolerance ccd_tolerance sleep_tolerance
    gravity wind magnetic density viscosity o_margin o_solref o_solimp o_friction integrator cone
    jacobian solver iterations ls_iterations noslip_iterations ccd_iterations disableflags
    enableflags disableactuator sdf_initpoints sdf_iterations fricmix solmix""".split()  # noqa: SIM905
_BIT_FIELDS = ("disableflags", "enableflags", "disableactuator")
_PHYSICS_KEYS = ("timestep", "integrator", "cone", "impratio", "gravity")
_SIM_KEYS = ("solver", "iterations", "ls_iterations", "tolerance")
_OPTIONS = "task.physics.options"
_FLAGS = "task.physics.flags"


def _members(enum: type, prefix: str) -> dict[str, int]:
    names = [name for name in dir(enum) if name.startswith(prefix)]
    return {name.removeprefix(prefix).lower(): int(getattr(enum, name)) for name in names}


_CHOICES = {
    "integrator": _members(mujoco.mjtIntegrator, "mjINT_"),
    "cone": _members(mujoco.mjtCone, "mjCONE_"),
    "jacobian": _members(mujoco.mjtJacobian, "mjJAC_"),
    "solver": _members(mujoco.mjtSolver, "mjSOL_"),
    "fricmix": _members(mujoco.mjtFricMix, "mjFRICMIX_"),
    "solmix": _members(mujoco.mjtSolMix, "mjSOLMIX_"),
}
_DISABLE_BITS = _members(mujoco.mjtDisableBit, "mjDSBL_")
_ENABLE_BITS = _members(mujoco.mjtEnableBit, "mjENBL_")

# A file alone cannot turn these off, since actions need actuators, and terms read sensors.
_NEEDED_FLAGS = ("actuation", "sensor")
_STATEFUL_FLAGS = ("sleep", "ipc")
_WHY_NOT_STATEFUL = "it keeps state that neither a reset nor a checkpoint would cover"
# Left out without a warning. The stock ant's file asks for RK4, which costs four times as much.
_KNOWINGLY_LEFT_OUT = {
    "package://gymnasium/envs/mujoco/assets/ant.xml": "task.physics.integrator",
}


class Options:
    """Writes the options of a scene, and remembers who decided each."""

    def __init__(self, option: mujoco.MjOption, physics: PhysicsCfg, sim: SimCfg) -> None:
        self._option = option
        self._files: list[tuple[ModelFile, Settings]] = []
        self._from_files: Settings = {}
        self._from_task: Settings = {f"{_FLAGS}.{flag}": True for flag in _NEEDED_FLAGS}
        if sim.backend == "warp":
            self._from_task |= _flags_that_warp_lacks()
        for cfg, names in ((physics, _PHYSICS_KEYS), (sim, _SIM_KEYS)):
            for name in names:
                value = getattr(cfg, name)
                if value is not None:
                    self._from_task[_key(name)] = list(value) if name == "gravity" else value
        self._from_task |= _further_settings(physics)
        _write(option, self._from_task)

    def add(self, file: ModelFile) -> None:
        """Take what the file states, unless the task or an earlier file has decided it."""
        stated = _stated(file.spec)
        stated.pop(_KNOWINGLY_LEFT_OUT.get(file.cfg.model, ""), None)
        for flag in _STATEFUL_FLAGS:
            if stated.pop(f"{_FLAGS}.{flag}", False):
                file.warn(f"its flag `{flag}` stays off: {_WHY_NOT_STATEFUL}. No key turns it on.")
        self._files.append((file, stated))
        self._from_files = stated | self._from_files
        _write(self._option, self._from_files | self._from_task)

    def report(self) -> None:
        """Warn of each file that runs with other options than its own."""
        decided = self._from_files | self._from_task
        defaults = _values(mujoco.MjSpec().option)
        for file, stated in self._files:
            dropped = [key for key, value in stated.items() if value != decided[key]]
            if dropped:
                file.warn(
                    f"its <option> is overruled by {_overrides(decided, dropped)}. "
                    f"To follow the file, set {_overrides(stated, dropped)}"
                )
            imposed = [
                key
                for key, value in self._from_files.items()
                if key not in stated and key not in self._from_task and value != defaults[key]
            ]
            if imposed:
                file.warn(
                    "another entity's <option> holds for it too, as for the whole scene. "
                    f"To accept that, set {_overrides(decided, imposed)}"
                )


def _flags_that_warp_lacks() -> Settings:
    """At their defaults, since MuJoCo Warp refuses a model that changes one."""
    import mujoco_warp as mjw

    lacking: Settings = {}
    for flag, bit in _DISABLE_BITS.items():
        if not bit & sum(mjw.DisableBit):
            lacking[f"{_FLAGS}.{flag}"] = True
    for flag, bit in _ENABLE_BITS.items():
        if not bit & sum(mjw.EnableBit):
            lacking[f"{_FLAGS}.{flag}"] = False
    return lacking


def _key(field: str) -> str:
    if field in _SIM_KEYS:
        return f"sim.{field}"
    return f"task.physics.{field}" if field in _PHYSICS_KEYS else f"{_OPTIONS}.{field}"


def _values(option: mujoco.MjOption) -> Settings:
    """Every option and flag."""
    values: Settings = {}
    for field in _FIELDS:
        value = getattr(option, field)
        if field in _CHOICES:
            names = {number: name for name, number in _CHOICES[field].items()}
            values[_key(field)] = names[int(value)]
        elif field not in _BIT_FIELDS:
            values[_key(field)] = np.asarray(value).tolist()
    for flag, bit in _DISABLE_BITS.items():
        values[f"{_FLAGS}.{flag}"] = not option.disableflags & bit
    for flag, bit in _ENABLE_BITS.items():
        values[f"{_FLAGS}.{flag}"] = bool(option.enableflags & bit)
    return values


def _stated(spec: mujoco.MjSpec) -> Settings:
    """What the file writes out, even where that is MuJoCo's default."""
    authored = spec.authored
    keys = {_key(field) for bit, field in enumerate(_FIELDS) if authored.option >> bit & 1}
    keys |= {
        f"{_FLAGS}.{flag}" for flag, bit in _DISABLE_BITS.items() if authored.disableflags & bit
    }
    keys |= {f"{_FLAGS}.{flag}" for flag, bit in _ENABLE_BITS.items() if authored.enableflags & bit}
    return {key: value for key, value in _values(spec.option).items() if key in keys}


def _write(option: mujoco.MjOption, settings: Settings) -> None:
    for key, value in settings.items():
        section, _, name = key.rpartition(".")
        if section != _FLAGS:
            setattr(option, name, _CHOICES[name][value] if isinstance(value, str) else value)
        elif name in _DISABLE_BITS:
            option.disableflags = _with_bit(option.disableflags, _DISABLE_BITS[name], not value)
        else:
            option.enableflags = _with_bit(option.enableflags, _ENABLE_BITS[name], bool(value))


def _with_bit(bits: int, bit: int, is_set: bool) -> int:
    return bits | bit if is_set else bits & ~bit


def _further_settings(physics: PhysicsCfg) -> Settings:
    """`task.physics.options` and `task.physics.flags`, checked."""
    settings: Settings = {}
    for name, value in physics.options.items():
        settings |= _parse_option(name, value)
    known_flags = [*_DISABLE_BITS, *_ENABLE_BITS]
    for flag, is_on in physics.flags.items():
        if flag not in known_flags:
            raise BadKeyError(f"{_FLAGS}.{flag}", f"unknown flag. {suggest(flag, known_flags)}")
        if is_on and flag in _STATEFUL_FLAGS:
            raise BadKeyError(f"{_FLAGS}.{flag}", f"{_WHY_NOT_STATEFUL}. Leave it out.")
        settings[f"{_FLAGS}.{flag}"] = is_on
    return settings


def _parse_option(name: str, value: OptionValue) -> Settings:
    """MuJoCo's own reader checks the value, as if it stood in a file."""
    key = f"{_OPTIONS}.{name}"
    known = [field for field in _FIELDS if field not in _BIT_FIELDS]
    if name not in known:
        raise BadKeyError(key, f"unknown option. {suggest(name, known)}")
    if _key(name) != key:
        raise BadKeyError(key, f"it has a key of its own. Set {_key(name)}.")
    if name in _CHOICES and str(value) not in _CHOICES[name]:
        raise BadKeyError(key, f"{value!r} is not allowed. {suggest(value, _CHOICES[name])}")
    root = Element("mujoco")
    SubElement(root, "option", {name: " ".join(str(entry) for entry in np.ravel(value))})
    try:
        stated = _stated(mujoco.MjSpec.from_string(tostring(root, encoding="unicode")))
    except ValueError:
        stated = {}
    if key not in stated:
        default = _values(mujoco.MjSpec().option)[key]
        raise BadKeyError(key, f"expected a value such as {default}, got {value!r}.")
    return stated


def _overrides(settings: Settings, keys: Iterable[str]) -> str:
    """As they are typed on the command line."""
    return " ".join(f"{key}={settings[key]}".replace(" ", "").lower() for key in keys)


def has_gravity(model: mujoco.MjModel) -> bool:
    """Whether its flag is on."""
    return not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY
