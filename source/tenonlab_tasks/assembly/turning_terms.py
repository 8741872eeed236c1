"""What a thread or a bayonet adds to the tasks. With straight mates alone, that is nothing."""

from tenonlab.base.errors import BadKeyError, TenonError
from tenonlab.base.origin import current_origin
from tenonlab.base.schema import ConfigData, parse
from tenonlab.config.variant import Instead
from tenonlab_tasks.assembly.parts import catalogue
from tenonlab_tasks.assembly.parts.settings import MateSettings, PartSettings, settle

EPISODE_LENGTHS = {"bayonet": 8.0, "thread": 20.0}  # s, in place of a straight push's
_STRAIGHT_LENGTH = 5.0  # s

_MDP = "tenonlab_tasks.assembly.mdp"
_STRAIGHT_VERDICT = f"{_MDP}.skill_state.SeatDetector"


def turning_terms(task_keys: ConfigData) -> ConfigData:
    """A task's `variant`: the keys to merge beneath its own, if any of its parts turns."""
    kinds = _turning_kinds(section(task_keys, "scene", "components", "parts", "params"))
    if not kinds:
        return {}
    if task_keys.get("protocol") == "realistic":
        raise BadKeyError(
            "task.protocol",
            f"realistic has no teacher or baseline for a {min(kinds)} yet. Use standard or hard.",
        )

    outwards = not section(task_keys, "events", "reset_parts", "params").get("clearance")
    components: ConfigData = {
        "parts": {"params": {"outwards": outwards}},
        "turning": {"func": f"{_MDP}.turning_state.TurnTracker"},
        "fingers": {"func": f"{_MDP}.fingers.Fingers"},
        "pose_estimator": {},
    }
    own_verdict = section(task_keys, "scene", "components", "verdict").get("func")
    if not outwards and own_verdict in (None, _STRAIGHT_VERDICT):
        components["verdict"] = {"func": Instead(f"{_MDP}.turning_state.TurnedSeatDetector")}
    turn_state = {"terms": {"turn": {"func": f"{_MDP}.turning_state.turn_state"}}}
    added: ConfigData = {
        "scene": {"components": components},
        "actions": {"turn": {"func": f"{_MDP}.turning_state.TurnAction"}},
        "observations": {"policy": turn_state},
        "terminations": {"dropped": {"func": f"{_MDP}.fingers.dropped"}},
    }
    if "thread" in kinds and not outwards:
        added["rewards"] = {"threaded": {"func": f"{_MDP}.rewards.threaded", "weight": 0.1}}
    if outwards:
        added["observations"]["critic"] = turn_state
    if _has_straight_length(task_keys):
        added["episode_length_s"] = Instead(max(EPISODE_LENGTHS[kind] for kind in kinds))
    return added


def section(keys: ConfigData, *path: str) -> ConfigData:
    """The mapping at `path`, or an empty one. Whatever else is there, the schema will refuse."""
    for name in path:
        inner = keys.get(name)
        keys = inner if isinstance(inner, dict) else {}
    return keys


def _turning_kinds(parts: ConfigData) -> set[str]:
    given = PartSettings(mate=parse(MateSettings, parts.get("mate") or {}, "task.mate"))
    try:
        sources = catalogue.find(parts.get("assembly_id"), parts.get("assets_dir"))
        mates = [settle(source, given).mate for source in sources]
    except TenonError:
        return set()  # Building the parts reports it, under their own key.
    return {mate.type for mate in mates if mate and mate.type in EPISODE_LENGTHS}


def _has_straight_length(task_keys: ConfigData) -> bool:
    typed = {override.lstrip("+").partition("=")[0] for override in current_origin().typed}
    is_default = task_keys.get("episode_length_s") == _STRAIGHT_LENGTH
    return is_default and "task.episode_length_s" not in typed
