"""Bringing a released version's configs up to date. `state_migrations` does so for its tensors.

Each function leaves current data as it is, so it may be given data of any age, and twice.
"""

import re

from tenonlab.base.moved import current_name
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import ConfigData, ConfigValue

_ASSEMBLY = "tenonlab_tasks.assembly"
_PARTS = f"{_ASSEMBLY}.cell.parts.Parts"
_RESET_PARTS = f"{_ASSEMBLY}.mdp.events.ResetParts"

# In release 2c07e26, the assembly's `parts` was also its sensor model and its pose estimator.
_SPLIT_FROM_PARTS = {
    "sensor_model": f"{_ASSEMBLY}.mdp.sensor_model.SensorModel",
    "pose_estimator": f"{_ASSEMBLY}.mdp.skill_state.PoseEstimator",
}
_SKILL_EXPORTER = f"{_ASSEMBLY}.export.exporter.SkillExporter"

# Release 2c07e26 had no realistic protocol.
_RELEASED_EPISODE_LENGTH = 5.0  # s
_EPISODE_LENGTH = "${oc.select:task.episode_lengths_s.${task.protocol},5.0}"
_REALISTIC_LENGTH = 10.0  # s
_VARIANT_PARAMS = ("protocol", "realism", "max_force", "episode_lengths_s")
OWN_PROTOCOLS = ("task", "events", "reset_parts", "params", "protocols")
"""Where a task defines protocols of its own. One of them may have the name of a newer stock one."""

# Release 2c07e26 had no `task.socket`: a task file gave the socket's place to the reset.
# The position is in m, in the world's frame.
_STOCK_SOCKET = {"pos": [0.6, 0.0, 0.1935], "rpy_degrees": [0.0, 0.0, 0.0]}

# The evaluation's overrides that add the skill's verdict to the scene, and score it.
_VERDICT_KEYS = (
    "task.scene.components.verdict.func",
    "task.metrics.wrong_verdict",
    "task.metrics.missed_verdict",
)

# Whether lower is better, by which a faulted episode is scored. Older configs did not say.
_DIRECTIONS = {
    f"{_ASSEMBLY}.mdp.success.engaged": False,
    f"{_ASSEMBLY}.mdp.metrics.SecondsToSeat": True,
    f"{_ASSEMBLY}.mdp.metrics.peak_force": True,
}
_UNDIRECTED_VERDICT = re.compile(
    rf"(task\.metrics\.(?:wrong|missed)_verdict=\{{func: {_ASSEMBLY}\.[\w.]+, reduce: \w+)\}}"
)

# What `task=velocity` has gained. A task that includes it and has no such command cannot know that.
_VELOCITY_REWARDS = {
    name: {
        "func": f"tenonlab_tasks.locomotion.{name}",
        "weight": -2.5,
        "params": {"command_name": "base_velocity"},
    }
    for name in ("lin_vel_error", "ang_vel_error")
}


def upgrade_config(data: ConfigData) -> ConfigData:
    """A copy of a whole config, resolved or not, with today's names and scene components."""
    config: ConfigData = _with_current_names(data)
    task = _section(config, "task")
    components = _section(task, "scene", "components")
    is_split = not components.keys().isdisjoint(_SPLIT_FROM_PARTS)
    if components.get("parts") and not is_split and _names_an_assembly_term(config):
        _split_parts(components)
        _add_realism(task)
        _correct_peak_force(_section(task, "metrics", "peak_force"))
    _add_skill_exporter(task)
    _add_part_settings(task)
    _add_cell_settings(task)
    _keep_length_of_own_protocol(config)
    _drop_rewards_without_command(task)
    _keep_own_verdict(task)
    _add_directions(task)
    _add_directions_of_verdicts(task)
    return config


def upgrade_files(data: ConfigData) -> ConfigData:
    """A copy of a new run's merged files, of which the user's may be older than the stock ones."""
    config: ConfigData = _with_current_names(data)
    task = _section(config, "task")
    if _STOCK_SOCKET.keys() <= _section(task, "socket").keys():
        _move_socket_pos(task)
        _drop_unread_socket(config)
    return config


def as_references_see_it(config: ConfigData) -> ConfigData:
    """`${max_iterations}` stays a number where the key has become null: the most that a run has."""
    most = _section(config, "mastery").get("max_iterations")
    if most is None or config.get("max_iterations", most) is not None:
        return config
    return config | {"max_iterations": most}


def _with_current_names(value: ConfigValue) -> ConfigValue:
    if isinstance(value, list):
        return [_with_current_names(item) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {key: _with_current_names(item) for key, item in value.items()}
    if isinstance(copy.get("func"), str):
        copy["func"] = current_name(copy["func"])
    return copy


def _section(config: ConfigData, *path: str) -> ConfigData:
    """The mapping at `path`, or an empty one. Whatever else is there, the schema will refuse."""
    for name in path:
        inner = config.get(name)
        config = inner if isinstance(inner, dict) else {}
    return config


def _names_an_assembly_term(value: ConfigValue) -> bool:
    if not isinstance(value, dict):
        return False
    if str(value.get("func")).startswith(f"{_ASSEMBLY}."):
        return True
    return any(_names_an_assembly_term(item) for item in value.values())


def _add_skill_exporter(task: ConfigData) -> None:
    """Name the exporter in an assembly task. A disassembly starts seated, and has no skill."""
    reset = _section(task, "events", "reset_parts")
    if _names_an_assembly_term(reset) and _section(reset, "params").get("clearance"):
        task.setdefault("skill_exporter", {"func": _SKILL_EXPORTER})


def _add_part_settings(task: ConfigData) -> None:
    """Add the parts' newer keys as nulls, so that they can be set. A name in use is left alone."""
    params = _params_if(_PARTS, _section(task, "scene", "components", "parts"))
    if not params:
        return
    added: ConfigData = {"density": None, "mass": None, "mate": {"type": None, "pitch": None}}
    if _section(task, "events", "reset_parts", "params").get("clearance"):  # Not a disassembly.
        added["symmetry"] = None
        added["tolerances"] = dict.fromkeys(["sideways", "depth", "tilt_degrees", "yaw_degrees"])
    _add_settings(task, params, added)


def _add_cell_settings(task: ConfigData) -> None:
    """Add `socket`, `fixtures` and `grasp` as they were, so that they can be set."""
    parts = _params_if(_PARTS, _section(task, "scene", "components", "parts"))
    reset = _params_if(_RESET_PARTS, _section(task, "events", "reset_parts"))
    if not parts or "socket_pos" not in reset or "reset" in parts:
        return
    _add_settings(task, parts, {"fixtures": {}, "grasp": None})
    if "socket" not in task:
        _add_socket(task, reset)
    # The search for a posture could change a released cell's results, so it waits for a new cell.
    socket = _section(task, "socket")
    is_moved = any(
        _reads_socket(reset, name) and socket.get(name, stock) != stock
        for name, stock in _STOCK_SOCKET.items()
    )
    is_furnished = any(_as_set(task, parts, name) for name in ("fixtures", "grasp"))
    if is_moved or is_furnished:
        parts["reset"] = "${oc.select:task.events.reset_parts.params,null}"


def _add_socket(task: ConfigData, reset: ConfigData) -> None:
    """A place of the user's own keeps its key, or it would pass for a new cell."""
    for name, stock in _STOCK_SOCKET.items():
        if reset.get(f"socket_{name}", stock) == stock:
            task.setdefault("socket", {})[name] = list(stock)
            reset[f"socket_{name}"] = f"${{task.socket.{name}}}"


def _params_if(func: str, term: ConfigData) -> ConfigData:
    """The term's params if it is that `func`, or else an empty mapping."""
    return _section(term, "params") if term.get("func") == func else {}


def _as_set(task: ConfigData, params: ConfigData, name: str) -> ConfigValue:
    """A param's value, or that of the task's setting to which it refers."""
    return task.get(name) if params.get(name) == f"${{task.{name}}}" else params.get(name)


def _add_settings(task: ConfigData, params: ConfigData, added: ConfigData) -> None:
    for name, value in added.items():
        if name not in task and name not in params:
            task[name] = value
            params[name] = f"${{task.{name}}}"


def _split_parts(components: ConfigData) -> None:
    """Add the components right after `parts`, since each reads those before it."""
    released = dict(components)
    components.clear()
    for name, component in released.items():
        components[name] = component
        if name == "parts":
            components.update({key: {"func": func} for key, func in _SPLIT_FROM_PARTS.items()})


def _add_realism(task: ConfigData) -> None:
    """Add the `realistic` protocol, unless the user has taken that name or one of its keys."""
    protocols = _section(task, "events", "reset_parts", "params", "protocols")
    params = {name: f"${{task.{name}}}" for name in _VARIANT_PARAMS}
    added = {
        "realism": {},
        "max_force": 30.0,
        "variant": {"func": f"{_ASSEMBLY}.realism.protocol_terms", "params": params},
        "episode_lengths_s": {"realistic": _REALISTIC_LENGTH},
    }
    has_protocols = bool(protocols) and "protocol" in task
    if not has_protocols or "realistic" in protocols or not task.keys().isdisjoint(added):
        return
    task.update(added)
    if task.get("episode_length_s") == _RELEASED_EPISODE_LENGTH:
        task["episode_length_s"] = _EPISODE_LENGTH


def _keep_length_of_own_protocol(config: ConfigData) -> None:
    lengths = _section(config, "task", "episode_lengths_s")
    is_own = bool(_section(config, *OWN_PROTOCOLS, "realistic"))
    if is_own and lengths.get("realistic") == _REALISTIC_LENGTH:
        del lengths["realistic"]


def _drop_rewards_without_command(task: ConfigData) -> None:
    rewards = _section(task, "rewards")
    commands = task.get("commands") or {}
    if isinstance(commands, dict) and not commands.get("base_velocity"):
        rewards |= {
            name: None for name, new in _VELOCITY_REWARDS.items() if rewards.get(name) == new
        }


def _move_socket_pos(task: ConfigData) -> None:
    """So that `task.socket.pos` still tells where the socket is, and moves it."""
    params = _section(task, "events", "reset_parts", "params")
    if "socket_pos" not in params or _reads_socket(params["socket_pos"], "pos"):
        return
    if task["socket"]["pos"] not in (_STOCK_SOCKET["pos"], params["socket_pos"]):
        warn_once(
            "The task's files set task.socket.pos, and overrule it by "
            "task.events.reset_parts.params.socket_pos. Keep only the first."
        )
    task["socket"]["pos"] = params["socket_pos"]
    params["socket_pos"] = "${task.socket.pos}"


def _drop_unread_socket(config: ConfigData) -> None:
    """A task with a reset of its own inherits these keys, which would be refused as typos."""
    socket = config["task"]["socket"]
    for name, stock in _STOCK_SOCKET.items():
        if socket[name] == stock and not _reads_socket(config, name):
            del socket[name]
    if not socket:
        del config["task"]["socket"]


def _reads_socket(value: ConfigValue, name: str) -> bool:
    return re.search(rf"\btask\.socket(\.{name}\b|[,}}])", repr(value)) is not None


def _keep_own_verdict(task: ConfigData) -> None:
    """The evaluation must not put the skill's verdict in place of a user's component."""
    verdict = _section(task, "scene", "components", "verdict")
    evaluation = _section(task, "evaluation")
    overrides = evaluation.get("overrides")
    if verdict and not _names_an_assembly_term(verdict) and isinstance(overrides, list):
        evaluation["overrides"] = [each for each in overrides if not _is_about_verdict(each)]


def _is_about_verdict(override: ConfigValue) -> bool:
    key, _, value = str(override).partition("=")
    return key in _VERDICT_KEYS and _ASSEMBLY in value


def _add_directions(task: ConfigData) -> None:
    for metric in _section(task, "metrics").values():
        if isinstance(metric, dict) and str(metric.get("func")) in _DIRECTIONS:
            metric.setdefault("lower_is_better", _DIRECTIONS[metric["func"]])


def _add_directions_of_verdicts(task: ConfigData) -> None:
    """These two metrics are text, in the evaluation's overrides."""
    overrides = _section(task, "evaluation").get("overrides")
    if not isinstance(overrides, list):
        return
    for index, override in enumerate(overrides):
        if undirected := _UNDIRECTED_VERDICT.fullmatch(str(override)):
            overrides[index] = f"{undirected[1]}, lower_is_better: true}}"


def _correct_peak_force(metric: ConfigData) -> None:
    """Release 2c07e26 sampled it once a control step, and so missed most of an impact."""
    is_released = metric.get("func") == f"{_ASSEMBLY}.mdp.metrics.contact_force"
    if is_released and metric.get("reduce") == "max":
        metric["func"] = f"{_ASSEMBLY}.mdp.metrics.peak_force"
