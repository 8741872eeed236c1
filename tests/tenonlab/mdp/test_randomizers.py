"""How randomisers compose, the contacts that friction reaches, and events with no effect."""

from pathlib import Path

import pytest
import torch

import tenonlab
from backends import sim_overrides
from quadruped import assert_rows
from tenonlab.base.errors import ConfigError
from tenonlab.base.notices import warn_once
from tenonlab.base.origin import Origin
from tenonlab.config.tree import Config
from toy import make_toy, toy_config

BRICK = Path(__file__).parents[2] / "support" / "brick.xml"
WITH_BRICK = f"task.scene.entities.brick={{model: '{BRICK}'}}"


def event(key, func, params, mode="startup"):
    timer = ", interval_range_s: [0.1, 0.1]" if mode == "interval" else ""
    term = f"func: tenonlab.mdp.{func}, mode: {mode}, params: {{{params}}}{timer}"
    return f"task.events.{key}={{{term}}}"


def mass(key, operation, low, high=None, mode="startup", more=""):
    params = f"mass_distribution_params: [{low}, {high or low}], operation: {operation}, {more}"
    return event(key, "randomize_rigid_body_mass", params.rstrip(", "), mode)


def friction(key, value, asset="{name: robot}", mode="startup"):
    params = f"static_friction_range: [{value}, {value}], asset_cfg: {asset}"
    return event(key, "randomize_rigid_body_material", params, mode)


def gains(key, operation, value, mode="startup", joints=".*"):
    params = f"stiffness_distribution_params: [{value}, {value}], operation: {operation}"
    params += f", asset_cfg: {{joint_names: '{joints}'}}"
    return event(key, "randomize_actuator_gains", params, mode)


def puck_mass(env):
    return env.sim.model_field("body_mass")[:, 1].clone()


def wait(env, steps):
    for _ in range(steps):
        env.step(torch.zeros(env.action_space.shape, device=env.device))


@pytest.mark.parametrize("modes", [("startup",) * 2, ("startup", "reset"), ("reset",) * 2])
def test_masses_compose_and_do_not_compound(modes):
    events = mass("load", "add", 3, mode=modes[0]), mass("spread", "scale", 2, mode=modes[1])
    env = make_toy(*events, "robot.actuators.slides.damping=0")
    for _ in range(3):
        env.reset()
    env.step(torch.full((4, 2), 0.2))  # 1 N for 0.05 s
    assert_rows(env.scene["robot"].data.joint_vel, [0.05 / 8] * 2)
    inertia = env.sim.model_field("body_inertia")[:, 1]
    assert_rows(inertia, 8 * env.sim.model_default("body_inertia")[1])


def test_inertia_follows_only_the_events_that_recompute_it():
    env = make_toy(mass("a", "scale", 2), mass("b", "scale", 3, more="recompute_inertia: false"))
    assert_rows(puck_mass(env), 6.0)
    inertia = env.sim.model_field("body_inertia")[:, 1]
    assert_rows(inertia, 2 * env.sim.model_default("body_inertia")[1])


def test_modes_compose_in_the_order_in_which_they_run():
    env = make_toy(
        mass("late", "add", 1, mode="interval"),
        mass("each", "scale", 2, mode="reset"),
        mass("once", "abs", 5),
    )
    assert_rows(puck_mass(env), 10.0)
    wait(env, 6)  # Three intervals.
    assert_rows(puck_mass(env), 11.0)
    env.reset(mask=torch.arange(4) == 0)
    assert puck_mass(env).tolist() == [10, 11, 11, 11]


def test_centres_of_mass_and_gains_compose_where_their_selections_meet():
    shift = "com_range: {x: [0.01, 0.01]}"
    env = make_toy(
        event("a", "randomize_rigid_body_com", shift),
        event("b", "randomize_rigid_body_com", shift, "reset"),
        gains("c", "add", 10),
        gains("d", "scale", 3, "reset", joints="y"),
    )
    env.reset()
    assert_rows(env.sim.model_field("body_ipos")[:, 1], [0.02, 0, 0])
    assert_rows(env.scene["robot"].data.joint_stiffness, [10, 30])
    assert_rows(env.sim.model_field("actuator_biasprm")[:, :, 1], [-10, -30])


def test_a_bare_link_stands_for_the_mass_that_is_welded_onto_it(tmp_path):
    model = tmp_path / "bare.xml"
    model.write_text(
        """<mujoco><worldbody><body name="base"><joint type="slide"/>
        <body name="shell"><geom size="0.1" mass="2"/></body><body name="frame"/>
        </body></worldbody></mujoco>"""
    )
    robot = f"robot.model='{model}'", "task.events.scatter=null"
    base = "asset_cfg: {body_names: base}"
    env = make_toy(*robot, mass("x", "scale", 3, more=base))
    assert_rows(env.sim.model_field("body_mass"), [0, 0, 6, 0])
    env = make_toy(*robot, mass("load", "add", 1, more=base), mass("x", "scale", 3, more=base))
    assert_rows(env.sim.model_field("body_mass"), [0, 3, 2, 0])
    with pytest.raises(ConfigError, match="have no mass"):
        make_toy(*robot, mass("x", "scale", 3, more="asset_cfg: {body_names: frame}"))


def test_composed_draws_resume_exactly():
    events = (
        mass("once", "add", 1, 5),
        mass("each", "scale", 1, 2, "reset"),
        mass("late", "add", 1, 2, "interval"),
    )
    env = make_toy(*events)
    wait(env, 3)
    resumed = make_toy(*events, "seed=9")
    resumed.load_state_dict(env.state_dict())
    for each in (env, resumed):
        wait(each, 22)
    assert torch.equal(puck_mass(resumed), puck_mass(env))
    assert len(puck_mass(env).unique()) == 4


def test_a_state_without_draws_loads():
    env = make_toy(mass("a", "add", 3), mass("b", "scale", 2, mode="reset"))
    saved = env.state_dict()
    saved["sim"] = {name: value for name, value in saved["sim"].items() if "events" not in name}
    env.load_state_dict(saved)
    env.reset()
    assert_rows(puck_mass(env), 8.0)


def test_a_randomiser_that_a_curriculum_changes_still_composes():
    env = make_toy(gains("a", "add", 10), gains("b", "scale", 2, "reset"))
    cfg = env.event_manager.get_term_cfg("b")
    cfg.params["stiffness_distribution_params"] = [3, 3]
    env.event_manager.set_term_cfg("b", cfg)
    env.reset()
    assert_rows(env.scene["robot"].data.joint_stiffness, [30, 30])


TILE = """<mujoco><worldbody>
  <body name="slab" pos="0 0 -0.1"><geom name="top" type="box" size="9 9 0.1" {top}/></body>
  <body name="tile" pos="0 0 0.01">
    <freejoint/><geom name="sole" type="box" size="0.2 0.2 0.01" mass="1" {sole}/><site name="pad"/>
  </body>
</worldbody>{contact}</mujoco>"""
PAIR = "<contact><pair geom1='sole' geom2='top' condim='{}' friction='1 1'/></contact>"
SOLE = "{name: tile, geom_names: sole}"
TOP = "{name: tile, geom_names: top}"


def make_tile(folder, *overrides, top="", sole="", contact=""):
    """A tile on a slope, on which it slides (6 - 8 μ) / 2 metres in a second."""
    model = folder / "tile.xml"
    model.write_text(TILE.format(top=top, sole=sole, contact=contact))
    return make_toy(
        f"task.scene.entities.tile={{model: '{model}'}}",
        f"robot.model='{BRICK.with_name('sliders.xml')}'",
        "task.physics={timestep: 0.002, gravity: [6, 0, -8]}",
        "task.events.scatter=null",
        "num_envs=1",
        *overrides,
    )


def felt_friction(env):
    env.scene.step(500)
    return (6 - 2 * env.scene["tile"].data.body_pos_w[0, 1, 0].item()) / 8


@pytest.mark.parametrize(
    "parts",
    [
        {"sole": "condim='1'"},
        {"sole": "condim='1'", "top": "condim='1'"},
        {"top": "priority='7' condim='1'"},
        {"contact": PAIR.format(3)},
        {"contact": PAIR.format(1), "sole": "contype='0' conaffinity='0'"},
    ],
)
@pytest.mark.parametrize("asset", [SOLE, "{name: tile, site_names: pad}"])
def test_friction_reaches_every_kind_of_contact(tmp_path, parts, asset):
    env = make_tile(tmp_path, friction("rub", 0.5, asset), **parts)
    assert felt_friction(env) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("contact", ["", PAIR.format(3)])
def test_of_two_randomised_geoms_the_later_event_decides(tmp_path, contact):
    events = friction("later", 0.25, TOP, "reset"), friction("first", 0.5, SOLE)
    env = make_tile(tmp_path, *events, WITH_BRICK, contact=contact)
    assert felt_friction(env) == pytest.approx(0.25, abs=0.02)
    with pytest.raises(ConfigError, match=r"events\.first.*touch only those of a later"):
        make_tile(tmp_path, *events, contact=contact)


def test_warp_gives_a_frictionless_pair_friction_too(tmp_path):
    parts = {"sole": "condim='1'", "top": "condim='1'", "contact": PAIR.format(1)}
    env = make_tile(tmp_path, *sim_overrides("warp")[1:], friction("rub", 0.5, SOLE), **parts)
    for _ in range(20):
        env.scene.step(5)
    speed = env.scene["tile"].data.body_lin_vel_w[0, 1, 0].item()
    assert (6 - speed / 0.2) / 8 == pytest.approx(0.5, abs=0.05)
    env.poll_finite_validation()


FIXED = "asset_cfg: {name: tile, body_names: slab}"
JOINTS = "position_range: [0, 1]"
BRICK_PUSH = "velocity_range: {x: [0, 1]}, asset_cfg: {name: brick}"
BRICK_START = f"pose_range: {{}}, {BRICK_PUSH}"
WRENCH = "force_range: [0, 1], torque_range: [0, 0]"
NO_EFFECT = {
    "collide with nothing": [friction("x", 0.5)],
    "scales a value of 0": [gains("x", "scale", 2)],
    "none of the selected joints has a servo": [
        gains("x", "abs", 2, joints="a_y"),
        "robot.actuators.slides.joint_names=a_x",
        "task.actions.push.params.joint_names=a_x",
    ],
    "fixed in place": [mass("x", "add", 1, more=FIXED)],
    "bodies are fixed": [event("x", "randomize_rigid_body_com", f"com_range: {{}}, {FIXED}")],
    "are fixed in": [event("x", "apply_external_force_torque", f"{WRENCH}, {FIXED}", "reset")],
    "events.after runs after": [mass("x", "add", 1), mass("after", "abs", 2, mode="reset")],
    "after runs after it": [friction("x", 0.5, SOLE), friction("after", 0.2, SOLE)],
    "runs after it": [
        event("x", "push_by_setting_velocity", BRICK_PUSH, "reset"),
        event("after", "reset_root_state_uniform", BRICK_START, "reset"),
    ],
    "replaces what it sets": [
        event("x", "reset_joints_by_offset", JOINTS, "reset"),
        event("after", "reset_scene_to_default", "", "reset"),
    ],
    "mode: reset": [event("x", "reset_joints_by_offset", JOINTS)],
    "no hinge or slide": [
        event("x", "reset_joints_by_offset", f"{JOINTS}, asset_cfg: {{name: brick}}", "reset")
    ],
    "default velocity of 0": [
        event("x", "reset_joints_by_scale", f"{JOINTS}, velocity_range: [0, 1]", "reset")
    ],
}


@pytest.mark.parametrize("cause", NO_EFFECT)
def test_an_event_that_can_have_no_effect_is_refused(tmp_path, cause):
    with pytest.raises(ConfigError, match=rf"task\.events\.x\b.*{cause}"):
        make_tile(tmp_path, WITH_BRICK, *NO_EFFECT[cause])


def test_a_stored_run_with_such_an_event_opens(caplog):
    config = toy_config(friction("x", 0.5), gains("y", "scale", 2))
    stored = Config(config.source, origin=Origin(stored_in=Path("old_run")))
    wait(tenonlab.make(stored), 1)
    assert caplog.text.count("a new run would be refused") == 2


def test_scaling_a_default_pose_of_zeros_is_reported(caplog):
    warn_once.cache_clear()
    make_toy(event("x", "reset_joints_by_scale", JOINTS, "reset"))
    assert "position_range of reset_joints_by_scale has no effect" in caplog.text


@pytest.mark.parametrize(
    ("override", "key", "value"),
    [
        (friction("x", 0.5), "task.scene.components.parts.params.friction", 0.3),
        (gains("x", "scale", 2), "robot.impedance.stiffness", [2000, 40]),
    ],
)
def test_the_assembly_names_the_setting_that_works(override, key, value):
    with pytest.raises(ConfigError, match=f"no effect.*{key}"):
        tenonlab.make("assembly", 1, [override])
    tenonlab.make("assembly", 1, [f"{key}={value}"]).close()
