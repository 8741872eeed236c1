"""What every shipped term must declare: which pairs are ranges, and which selectors it uses."""

import dataclasses
import inspect
import pkgutil
import re
import typing
from importlib import import_module
from pathlib import Path

import pytest

import tenonlab
from tenonlab.base.errors import ConfigError
from tenonlab.base.origin import Origin
from tenonlab.base.schema import IntRange, Range, annotation_of
from tenonlab.config.tree import Config
from tenonlab.env_cfg import EnvCfg
from tenonlab.managers.declarations import SELECTORS
from tenonlab.mdp import SceneEntityCfg
from toy import make_toy, toy_config

NO_RANGES = {
    "mass_distribution_params",  # These may be [mean, std], and check themselves.
    "stiffness_distribution_params",
    "damping_distribution_params",
    "randomize_impedance_gains.linear_stiffness",
    "randomize_impedance_gains.angular_stiffness",
    "randomize_impedance_gains.damping_ratio",
    "friction_distribution_params",
    "viscous_friction_distribution_params",
    "armature_distribution_params",
    "effort_limit_distribution_params",
    "saturation_effort_distribution_params",
    "velocity_limit_distribution_params",
    "ContactSettingsCfg.solref",
    "GridPatternCfg.size",
    "HeightScanner.centre",
    "HeightScanner.size",
    "TerrainCfg.size",
    "ImpedanceCfg.stiffness",  # Linear and angular.
    "ImpedanceCfg.damping",
    "SensorModel.stiffness",
    "ViewCfg.size",
    "GripperCfg.pad",
    "Tuning.coupling",  # The wobble's: two phases, and then position and rotation.
    "Tuning.friction",
    "Tuning.integral",
    "Tuning.lead",
    "Tuning.proportional",
    "Tuning.resonant",
    "Tuning.resonant_phase",
}
ORDERED_BY_THEIR_OWNER = {
    "ActuatorCfg.min_delay",
    "NoiseCfg.n_min",
    "DistanceFieldReward.near",
    "ContactCfg.min_point_spacing",
}


def shipped_terms():
    """Each public function or class that is given an env or a blueprint first."""
    for package in map(import_module, ("tenonlab.mdp", "tenonlab.sim.sensors", "tenonlab_tasks")):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if "._" in found.name or found.name.endswith((".layout", ".inner_env")):
                continue
            for name, term in vars(import_module(found.name)).items():
                is_own = getattr(term, "__module__", None) == found.name and callable(term)
                if is_own and not name.startswith("_") and takes_env(term):
                    yield term


def takes_env(term):
    try:
        return list(inspect.signature(term).parameters)[:1] in (["env"], ["blueprint"])
    except ValueError:
        return False


def leaves(annotation):
    yield annotation
    if annotation not in (Range, IntRange):
        for inner in typing.get_args(annotation):
            yield from leaves(inner)


def parameters():
    """Owner, name and each type within, for the terms and all dataclasses that a config fills."""
    owners = [EnvCfg, *shipped_terms()]
    for owner in owners:
        for name, parameter in inspect.signature(owner).parameters.items():
            for leaf in leaves(annotation_of(owner, parameter)):
                yield owner, name, leaf
                if dataclasses.is_dataclass(leaf) and leaf not in owners:
                    owners.append(leaf)


def test_every_pair_of_numbers_is_a_range_or_known_to_be_none():
    unmarked = set()
    ranges = set()
    for owner, name, leaf in parameters():
        if leaf in (Range, IntRange):
            ranges.add(f"{owner.__name__}.{name}")
        elif leaf in (tuple[float, float], tuple[int, int]) and name not in NO_RANGES:
            unmarked.add(f"{owner.__name__}.{name}")
    assert unmarked <= NO_RANGES
    assert {"Tuning.radius", "JointEffortAction.clip", "ObservationTermCfg.delay"} <= ranges


def test_every_range_of_two_keys_is_known():
    names = {f"{owner.__name__}.{name}" for owner, name, _ in parameters()}
    ends = {"min": "max", "minimum": "maximum", "low": "high", "lower": "upper", "near": "far"}
    pairs = set()
    for name in names:
        for low, high in ends.items():
            partner = re.sub(rf"(?<![a-z]){low}(?![a-z])", high, name)
            if partner != name and partner in names:
                pairs.add(name)
    assert pairs == ORDERED_BY_THEIR_OWNER


@pytest.mark.parametrize(
    ("task", "override"),
    [
        ("ant", "task.actions.torque.params.clip=[1,-1]"),
        ("velocity", "task.actions.joint_pos.params.clip={LF_HAA: [1,-1]}"),
        ("velocity", "task.observations.policy.terms.joint_pos.clip=[1,-1]"),
        ("velocity", "task.observations.policy.terms.joint_pos.noise.n_min=1"),
        ("velocity", "task.events.base_mass.params.mass_distribution_params=[2,1]"),
        ("velocity", "task.events.reset_robot_joints.params.velocity_range=[1,-1]"),
        ("assembly", "task.events.reset_parts.params.clearance=[0.02,0.01]"),
        ("assembly", "task.events.reset_parts.params.socket_yaw_degrees=[10,0]"),
        ("assembly", "task.evaluation.baselines.scripted.params.tunings.hard.radius=[2,1]"),
        ("disassembly", "task.evaluation.baselines.scripted.params.rise=[2,1]"),
    ],
)
def test_a_reversed_range_is_refused_by_its_key(task, override):
    key = override.partition("=")[0].rpartition(".")[2]
    with pytest.raises(ConfigError, match=f"{key}.*(low <= high|above n_max)"):
        tenonlab.make(task, 1, [override])


def test_a_stored_run_with_a_reversed_range_opens(caplog):
    config = toy_config("task.actions.push.params.clip=[1,-1]")
    tenonlab.make(Config(config.source, origin=Origin(stored_in=Path("old_run"))))
    assert "Swap the two" in caplog.text


def test_every_term_with_a_selection_declares_its_selectors():
    takers = {owner for owner, _, leaf in parameters() if leaf is SceneEntityCfg}
    helpers = {"contact_sensor", "distance_from_origin", "height_sensor", "selected_geoms"}
    assert {term.__name__ for term in takers - SELECTORS.keys()} == helpers


@pytest.mark.parametrize(
    ("func", "selector", "cure"),
    [
        ("joint_pos", "body_names: puck", "select with joint_names"),
        ("base_lin_vel", "joint_names: x", "root alone"),
        ("base_pos_z", "site_names: centre", "root alone"),
    ],
)
def test_a_selector_that_a_term_would_ignore_is_refused(func, selector, cure):
    term = f"{{func: tenonlab.mdp.{func}, params: {{asset_cfg: {{{selector}}}}}}}"
    with pytest.raises(ConfigError, match=f"asset_cfg.{selector.partition(':')[0]}.*{cure}"):
        make_toy(f"task.observations.policy.terms.extra={term}")
