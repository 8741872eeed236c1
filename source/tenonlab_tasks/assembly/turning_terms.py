"""What a thread or a bayonet adds to the tasks. With straight mates alone, that is nothing."""

from tenonlab.base.errors import BadKeyError, TenonError
from tenonlab.base.origin import current_origin
from tenonlab.base.schema import ConfigData, parse
from tenonlab.config.references import value_at
from tenonlab.config.variant import Instead
from tenonlab_tasks.assembly.parts import catalogue
from tenonlab_tasks.assembly.parts.settings import MateSettings, PartSettings, settle

# In s, by the mate.
EPISODE_LENGTHS = {"straight": 5.0, "bayonet": 8.0, "thread": 20.0}
REALISTIC_LENGTHS = {"straight": 10.0, "bayonet": 30.0, "thread": 30.0}

_MDP = "tenonlab_tasks.assembly.mdp"
_STRAIGHT_VERDICT = f"{_MDP}.skill_state.SeatDetector"
# The search's terms, and those that take their place where a plug turns.
_TURNED = {
    _STRAIGHT_VERDICT: f"{_MDP}.turning_state.TurnedSeatDetector",
    f"{_MDP}.search_state.HoleSeatDetector": f"{_MDP}.turning_search.TurnedHoleSeatDetector",
    f"{_MDP}.search_state.HoleFilter": f"{_MDP}.turning_search.TurnedHoleFilter",
    f"{_MDP}.wobble_action.WobbleAction": f"{_MDP}.turning_search.TurnedWobbleAction",
}


def turning_terms(task_keys: ConfigData) -> ConfigData:
    """A task's `variant`: the keys to merge beneath its own, if any of its parts turns."""
    kinds = _turning_kinds(section(task_keys, "scene", "components", "parts", "params"))
    if not kinds:
        return {}

    outwards = not section(task_keys, "events", "reset_parts", "params").get("clearance")
    components: ConfigData = {
        "parts": {"params": {"outwards": outwards}},
        "turning": {"func": f"{_MDP}.turning_state.TurnTracker"},
        "fingers": {"func": f"{_MDP}.fingers.Fingers"},
        "pose_estimator": {},
    }
    if not outwards:
        own = section(task_keys, "scene", "components")
        components |= _turned(own | {"verdict": own.get("verdict") or {"func": _STRAIGHT_VERDICT}})
    turn_action = {"turn": {"func": f"{_MDP}.turning_state.TurnAction"}}
    turn_state = {"terms": {"turn": {"func": f"{_MDP}.turning_state.turn_state"}}}
    added: ConfigData = {
        "scene": {"components": components},
        "actions": _turned(section(task_keys, "actions")) | turn_action,
        "observations": {"policy": turn_state},
        "terminations": {"dropped": {"func": f"{_MDP}.fingers.dropped"}},
    }
    if "thread" in kinds and not outwards:
        added["rewards"] = {"threaded": {"func": f"{_MDP}.rewards.threaded", "weight": 0.1}}
    if outwards:
        added["observations"]["critic"] = turn_state
    lengths = REALISTIC_LENGTHS if task_keys.get("protocol") == "realistic" else EPISODE_LENGTHS
    if has_default_length(task_keys, lengths["straight"]):
        added["episode_length_s"] = Instead(max(lengths[kind] for kind in kinds))
    return added


def section(keys: ConfigData, *path: str) -> ConfigData:
    """The mapping at `path`, or an empty one. Whatever else is there, the schema will refuse."""
    found = value_at(keys, path)
    return found if isinstance(found, dict) else {}


def _turned(terms: ConfigData) -> ConfigData:
    funcs = {name: str(section(terms, name).get("func")) for name in terms}
    return {name: {"func": Instead(_TURNED[f])} for name, f in funcs.items() if f in _TURNED}


def _turning_kinds(parts: ConfigData) -> set[str]:
    mate_keys = parts.get("mate") or {}
    if isinstance(mate_keys, str):
        raise BadKeyError("task.mate", f"has keys of its own. Write task.mate.type={mate_keys}.")
    given = PartSettings(mate=parse(MateSettings, mate_keys, "task.mate"))
    try:
        sources = catalogue.find(parts.get("assembly_id"), parts.get("assets_dir"))
        mates = [settle(source, given).mate for source in sources]
    except TenonError:
        return set()  # Building the parts reports it, under their own key.
    return {mate.type for mate in mates if mate and mate.type in ("bayonet", "thread")}


def has_default_length(task_keys: ConfigData, default: float) -> bool:
    """Whether the user has left `task.episode_length_s` at its `default`."""
    typed = current_origin().typed_keys
    is_default = task_keys.get("episode_length_s") == default
    return is_default and "task.episode_length_s" not in typed
