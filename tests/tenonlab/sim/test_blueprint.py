"""What a model file states is honoured, or else a warning names it and the key that sets it."""

import mujoco
import numpy as np
import pytest
import torch
import trimesh

import tenonlab
from tenonlab import ConfigError
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import parse
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.cfg import EntityCfg, PhysicsCfg, SceneCfg, SimCfg
from tenonlab.sim.scene import Scene

ALL = torch.ones(1, dtype=torch.bool)
SLOPE = {"timestep": 0.002, "gravity": [5, 0, -10]}  # A slab slides (5 - 10 μ) / 2 m in 1 s.
WEIGHTLESS = {"gravity": [0, 0, 0]}
FLOOR = '<geom name="floor" type="plane" size="0 0 1" {}/>'


def slab(geom="", world="", rest=""):
    return f"""<mujoco><worldbody>{world}<body name="slab" pos="0 0 0.02"><freejoint/>
      <geom name="slab" type="box" size="0.3 0.3 0.02" {geom}/></body></worldbody>{rest}</mujoco>"""


def arm(rest="", joint=""):
    return f"""<mujoco><compiler angle="radian"/><worldbody><site name="anchor" pos="0 1 0"/>
      <body name="upper"><joint name="shoulder" {joint}/><geom size="0.05" pos="0.2 0 0"/>
        <site name="elbow" pos="0.3 0 0"/>
        <body name="lower" pos="0.3 0 0"><joint name="elbow" damping="0.1"/>
          <geom size="0.05" pos="0.1 0 0"/></body></body></worldbody>{rest}</mujoco>"""


@pytest.fixture
def build(tmp_path):
    warn_once.cache_clear()

    def build(*texts, ground=None, physics=None, **keys):
        entities = {}
        for name, text in zip(("robot", "other"), texts, strict=False):
            (tmp_path / f"{name}.xml").write_text(text)
            entities[name] = {"model": str(tmp_path / f"{name}.xml")}
        entities["robot"] |= keys
        cfg = parse(SceneCfg, {"ground": ground, "entities": entities})
        scene = Scene(cfg, parse(PhysicsCfg, physics or {}), SimCfg(threads=1), 1)
        scene.reset(ALL)
        scene.forward(ALL)
        return scene

    return build


def after_a_second(scene):
    scene.step(round(1 / scene.sim.model.opt.timestep))
    return scene.sim.qpos[0].numpy()


@pytest.mark.parametrize("task", ["ant", "velocity"])
def test_the_shipped_robots_get_no_warning(task, caplog):
    warn_once.cache_clear()
    tenonlab.make(task, 1).close()
    assert not caplog.text


# Options.


@pytest.mark.parametrize(
    ("attribute", "key"),
    [
        ('timestep="0.002"', "task.physics.timestep=0.002"),
        ('integrator="Euler"', "task.physics.integrator=euler"),
        ('gravity="0 0 -9.81"', "task.physics.gravity=[0.0,0.0,-9.81]"),
        ('cone="pyramidal"', "task.physics.cone=pyramidal"),
        ('solver="CG"', "sim.solver=cg"),
        ('iterations="100"', "sim.iterations=100"),
        ('viscosity="0.5"', "task.physics.options.viscosity=0.5"),
        ('solmix="average"', "task.physics.options.solmix=average"),
        ('><flag contact="disable"/></option><option', "task.physics.flags.contact=false"),
        ('><flag sensor="disable"/></option><option', "task.physics.flags.sensor=false"),
    ],
)
def test_the_task_s_options_win_and_the_warning_gives_the_override(build, caplog, attribute, key):
    physics = {
        "gravity": [0, 0, -1],
        "cone": "elliptic",
        "options": {"viscosity": 0.1, "solmix": "series"},
        "flags": {"contact": True},
    }
    option = build(slab(rest=f"<option {attribute}/>"), physics=physics).sim.model.opt
    assert (option.timestep, option.gravity[2], option.viscosity) == (0.005, -1, 0.1)
    assert option.disableflags == 0
    assert caplog.messages[0].endswith(f"To follow the file, set {key}")


def test_the_overrides_of_a_warning_end_it(tmp_path, caplog):
    option = """<option timestep="0.004" tolerance="1e-10" wind="1 0 0" solver="CG">
      <flag sensor="disable"/></option>"""
    (tmp_path / "arm.xml").write_text(arm(option))
    overrides = [f"robot.model={tmp_path}/arm.xml", "robot.joint_pos=null"]
    overrides.append("task.physics.options.wind=[0,0,2]")
    tenonlab.make("ant", 1, overrides).close()
    overrides += caplog.messages[0].partition("To follow the file, set ")[2].split()
    caplog.clear()
    with tenonlab.make("ant", 1, overrides) as env:
        assert env.sim.model.opt.wind.tolist() == [1, 0, 0]
    assert not caplog.text


def test_a_flag_that_warp_lacks_is_overruled_there(tmp_path, caplog):
    (tmp_path / "slab.xml").write_text(slab(rest='<option><flag override="enable"/></option>'))
    blueprint = Blueprint(1, PhysicsCfg(), SimCfg(backend="warp"))
    blueprint.add_entity("robot", EntityCfg(model=str(tmp_path / "slab.xml")))
    assert blueprint.compile().opt.enableflags == 0
    assert "task.physics.flags.override=true" in caplog.text


def test_one_file_s_options_are_not_another_s_in_silence(build, caplog):
    build(slab(rest='<option density="5"/>'), arm('<option density="9" viscosity="1"/>'))
    assert "To accept that, set task.physics.options.viscosity=1.0" in caplog.messages[0]
    assert "To follow the file, set task.physics.options.density=9.0" in caplog.messages[1]


@pytest.mark.parametrize(
    ("physics", "message"),
    [
        ({"options": {"viscosty": 1}}, "Did you mean 'viscosity'"),
        ({"options": {"timestep": 1}}, "Set task.physics.timestep"),
        ({"options": {"wind": 1}}, r"such as \[0.0, 0.0, 0.0\]"),
        ({"options": {"density": "thick"}}, "such as 0.0"),
        ({"options": {"fricmix": "mini"}}, "Did you mean 'min'"),
        ({"flags": {"sleep": True}}, "Leave it out"),
        ({"flags": {"contacts": False}}, "Did you mean 'contact'"),
    ],
)
def test_a_wrong_option_is_refused(build, physics, message):
    with pytest.raises(ConfigError, match=message):
        build(slab(), physics=physics)


# The compiler.


def test_a_total_mass_is_that_of_its_own_file(build, tmp_path):
    trimesh.creation.box([0.1] * 3).export(tmp_path / "cube.stl")
    mesh = '<compiler settotalmass="3"/><asset><mesh name="cube" file="cube.stl"/></asset>'
    text = slab(rest=mesh).replace("<freejoint/>", '<freejoint/><geom type="mesh" mesh="cube"/>')
    assert build(text, slab('mass="2"')).sim.model.body_mass == pytest.approx([0, 3, 2])


def test_length_ranges_are_computed_as_the_file_asks(build):
    rest = """<compiler><lengthrange mode="all" uselimit="true"/></compiler>
      <actuator><motor joint="shoulder" gear="2"/></actuator>"""
    text = arm(rest, 'range="-1 0.5"')
    scene = build(text, file_actuators=True, actuators={"own": {"joint_names": "elbow"}})
    expected = mujoco.MjModel.from_xml_string(text).actuator_lengthrange[0]
    assert expected.any()
    np.testing.assert_allclose(scene.sim.model.actuator_lengthrange[0], expected)


# The ground.


@pytest.mark.parametrize(
    "text",
    [
        slab('friction="0.1"', FLOOR.format('friction="0.2"')),
        slab("", FLOOR.format('friction="0.2" priority="1" euler="0 0 40"')),
        slab(
            'contype="4" conaffinity="0" friction="0.2"',
            FLOOR.format('conaffinity="4" friction="0"'),
        ),
        slab(
            'contype="0" conaffinity="0"',
            FLOOR.format('contype="0" conaffinity="0"'),
            '<contact><pair geom1="floor" geom2="slab" friction="0.2 0.2"/></contact>',
        ),
    ],
)
def test_the_ground_is_as_slippery_as_the_floor_that_it_replaces(build, caplog, text):
    assert after_a_second(build(text, ground={}, physics=SLOPE))[0] == pytest.approx(1.5, abs=0.02)
    assert not caplog.text


def test_a_sensor_of_the_floor_senses_the_ground(build):
    sensor = '<sensor><contact name="down" geom1="floor" data="force" reduce="netforce"/></sensor>'
    scene = build(slab('mass="2"', FLOOR.format(""), sensor), ground={})
    after_a_second(scene)
    assert scene["robot"].sensor("down").norm() == pytest.approx(2 * 9.81, rel=1e-3)


def test_a_slick_ground_that_has_no_effect_says_how_to_give_it_one(build, caplog):
    build(slab(), ground={"friction": 0.2})
    assert "no effect on geoms with more (slab: 1)" in caplog.text
    assert "task.physics.options.fricmix=min" in caplog.text
    caplog.clear()
    scene = build(slab(), ground={"friction": 0.2}, physics=SLOPE | {"options": {"fricmix": "min"}})
    assert after_a_second(scene)[0] == pytest.approx(1.5, abs=0.02)
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (slab('contype="0" conaffinity="0"'), {}, "nothing on it can touch the ground"),
        (slab('contype="2" conaffinity="2"'), {}, "nothing on it can touch the ground"),
        (slab(), {"pos": [0, 0, -0.1]}, "0.12 m deep in the ground, with slab"),
        (slab(world=FLOOR.format('pos="0 0 0.1"')), {}, "0.1 m deep in the ground"),
        (slab(world=FLOOR.format('pos="0 0 -1"')), {}, "set task.scene.ground=null"),
        (slab(world=FLOOR.format('euler="0.1 0 0"')), {}, "covers some or all of floor"),
        (slab(world='<geom type="box" size="2 2 1" pos="0 0 -1"/>'), {}, "covers some or all"),
        (
            slab(world=FLOOR.format('friction="2"')),
            {"ground": {"friction": 1}},
            "'floor', 2, gives",
        ),
        (slab('priority="1"'), {"ground": {"friction": 2}}, "`priority`"),
        (arm(joint='range="-2 -1"'), {}, "puts shoulder at 0, outside [-2, -1]"),
        (arm(joint='range="0 1"'), {"joint_pos": 1.5}, "puts shoulder at 1.5, outside [0, 1]"),
        (
            arm('<equality><joint name="gears" joint1="elbow" joint2="shoulder"/></equality>'),
            {"joint_pos": {"elbow": 0.3}},
            "breaks the equality gears by 0.3",
        ),
        (arm('<option><flag sleep="enable"/></option>'), {}, "`sleep` stays off"),
        (arm('<keyframe><key qpos="1 1"/></keyframe>'), {}, "`keyframe: key0`"),
        (
            arm('<actuator><motor joint="elbow" gear="40" ctrlrange="-1 0.5"/></actuator>'),
            {"actuators": {"all": {}}},
            "replace actuators that had one (elbow: 40)",
        ),
        (
            arm(joint='actuatorfrcrange="-2 2"'),
            {"actuators": {"all": {"effort_limit": 5}}},
            "more than the file's own torque limits (shoulder: [-2, 2])",
        ),
        (arm(joint='armature="2"'), {"actuators": {"all": {"armature": 1}}}, "(shoulder: 2)"),
        (
            arm("""<actuator><motor name="drive" joint="elbow"/></actuator>
              <sensor><actuatorfrc name="load" actuator="drive"/></sensor>"""),
            {"actuators": {"all": {}}},
            "its sensors load are dropped",
        ),
        (arm('<sensor><subtreecom body="world"/></sensor>'), {}, "subtreecom0:world are dropped"),
    ],
)
def test_a_warning_names_what_cannot_be_as_stated(build, caplog, text, keys, message):
    ground = {"ground": {}} if "slab" in text else {}
    build(text, **ground | keys)
    assert len(caplog.messages) == 1
    assert message in caplog.text


def test_a_second_floor_gives_way_to_the_first(build, caplog):
    scene = build(*(slab(world=FLOOR.format(f'condim="{condim}"')) for condim in (4, 6)))
    assert scene.sim.model.geom("other/floor").contype == 0
    assert "the condim of its floor 'floor' is dropped" in caplog.text


def test_no_self_collisions_drops_pairs_and_keeps_the_floor(build, caplog):
    stage = f'<body name="stage">{FLOOR.format("")}</body>'
    pair = '<contact><pair geom1="slab" geom2="knob"/></contact>'
    knob = '<body><joint/><geom name="knob" size="0.01"/></body></body></worldbody>'
    text = slab(world=stage, rest=pair).replace("</body></worldbody>", knob)
    scene = build(text, self_collisions=False)
    assert scene.sim.model.npair == 0 and "drops the <pair>s" in caplog.text
    assert after_a_second(scene)[2] == pytest.approx(0.02, abs=1e-3)


# The default state.


def test_the_robot_s_keys_win_over_its_keyframe(build, caplog):
    key = '<keyframe><key name="up" qpos="1 2 3 0 1 0 0 0.4 0.5"/></keyframe>'
    text = arm(key).replace('<body name="upper">', '<body><freejoint/><geom size="0.1"/><body>')
    text = text.replace("</worldbody>", "</body></worldbody>")
    scene = build(
        text, arm(joint='ref="0.7"'), keyframe="up", pos=[0, 0, 9], joint_pos={"elbow": 1}
    )
    assert scene.sim.qpos[0].tolist() == pytest.approx([0, 0, 9, 0, 1, 0, 0, 0.4, 1, 0.7, 0])
    assert scene["robot"].data.default_root_quat[0].tolist() == [0, 1, 0, 0]
    assert not caplog.text
    with pytest.raises(ConfigError, match=r"keyframe: .* no keyframe 'upp'. Did you mean 'up'"):
        build(text, keyframe="upp")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"keyframe": 0}, "keyframe: expected text"),
        ({"contacts": {"all": {"names": ".*", "condim": 3.0}}}, "condim: 3.0 is not allowed"),
        ({"contacts": {"all": {"names": ".*", "condim": True}}}, "condim: True is not allowed"),
    ],
)
def test_a_value_that_only_equals_a_choice_is_refused(build, keys, message):
    with pytest.raises(ConfigError, match=message):
        build(arm('<keyframe><key qpos="1 1"/></keyframe>'), **keys)


def test_a_keyframe_that_is_not_used_need_not_fit(build):
    stale = f'<keyframe><key qpos="{"0 " * 20}"/></keyframe>'
    build(slab(world=FLOOR.format(""), rest=stale), ground={}, keyframe=False)


def test_a_keyframe_suits_a_root_that_is_made_to_float_and_places_mocap_bodies(build):
    rest = """<worldbody><body mocap="true"/></worldbody>
      <keyframe><key name="bent" qpos="0.5" mpos="1 2 3"/></keyframe>"""
    text = arm(rest).replace('<joint name="shoulder" />', "")
    scene = build(text, keyframe="bent", floating=True)
    assert scene.sim.qpos[0].tolist() == [0, 0, 0, 1, 0, 0, 0, 0.5]
    assert scene.sim.mocap_pos[0, 0].tolist() == [1, 2, 3]


def test_the_root_is_the_body_that_moves_and_its_pos_is_in_the_world(build, caplog):
    scenery = '<body mocap="true"/><body name="table" pos="3 0 0"><geom size="0.1"/></body>'
    text = slab(world=f'{scenery}<frame pos="1 0 0" euler="0 0 180">')
    data = build(text.replace("</worldbody>", "</frame></worldbody>"), pos=[0, 2, 1])["robot"].data
    assert data.root_pos_w[0].tolist() == [0, 2, 1]
    assert data.root_quat_w[0].tolist() == pytest.approx([0, 0, 0, 1], abs=1e-6)
    assert "place only the root, slab, and leave table" in caplog.text


def test_a_name_that_we_give_is_not_one_of_the_file_s(build):
    text = (
        arm()
        .replace('joint name="shoulder"', 'joint name="joint1"')
        .replace('joint name="elbow"', "joint")
    )
    assert build(text)["robot"].joint_names == ["joint1", "joint1_"]


# The file's actuators, beside ours.

TENDONS = """<tendon><fixed name="belt"><joint joint="shoulder" coef="1"/></fixed>
  <spatial name="rope"><site site="anchor"/><site site="elbow"/></spatial></tendon>"""
SERVO = {"own": {"joint_names": "shoulder", "stiffness": 10, "damping": 1}}


@pytest.mark.parametrize(
    "transmission",
    [
        'tendon="belt"',
        'tendon="rope"',
        'jointinparent="shoulder"',
        'site="elbow" refsite="anchor" gear="1 0 0 0 0 0"',
    ],
)
def test_no_actuator_of_the_file_fights_a_servo(build, caplog, transmission):
    text = arm(f'{TENDONS}<actuator><position name="winch" kp="50" {transmission}/></actuator>')
    scene = build(text, physics=WEIGHTLESS, actuators=SERVO)
    scene["robot"].data.joint_pos_target[:, 0] = 0.6
    assert after_a_second(scene)[0] == pytest.approx(0.6, abs=0.01)
    assert "winch are switched off" in caplog.text
    assert scene.sim.ctrl.shape == (1, 2)  # As in the checkpoints of the first release.


@pytest.mark.parametrize(
    "kind", ["position", 'position timeconst="0.1"', 'intvelocity actrange="-2 2"']
)
def test_an_idle_position_actuator_holds_the_default_pose(build, caplog, kind):
    text = arm(f'<actuator><{kind} name="idle" joint="elbow" gear="2" kp="5"/></actuator>')
    scene = build(text, physics=WEIGHTLESS, joint_pos={"elbow": 0.7}, actuators=SERVO)
    assert after_a_second(scene)[1] == pytest.approx(0.7, abs=1e-5)
    assert "no stock action reaches its actuators idle" in caplog.text


def test_a_servo_takes_nothing_from_the_file_but_the_rotor(build):
    rest = """<option actuatorgroupdisable="0 3"/>
      <default><position kp="9" group="3" delay="0.1" nsample="30" armature="0.01"/></default>
      <actuator><pid joint="elbow" kp="1"/>
        <position joint="shoulder" gear="3" damping="0.1"/></actuator>"""
    scene = build(arm(rest), physics=WEIGHTLESS, actuators=SERVO, file_actuators="actuator0")
    model = scene.sim.model
    assert (model.dof_armature[0], model.dof_damping[0]) == pytest.approx((0.09, 0.9))
    assert model.actuator("robot/shoulder:servo").id == 1 and model.actuator_armature[1] == 0
    scene["robot"].data.joint_pos_target[:, 0] = 0.5
    scene.forward(ALL)
    assert scene["robot"].data.applied_torque[0].tolist() == [5, 0]


def test_gravity_compensation_stays_within_the_effort_limit(build):
    servos = {"own": {"joint_names": "shoulder", "effort_limit": 0.5}}
    scene = build(arm(joint='axis="0 1 0"'), actuators=servos, gravity_compensation=True)
    assert scene["robot"].data.applied_torque[0, 0] == -0.5


@pytest.mark.parametrize(
    ("rest", "keys", "message"),
    [
        ("", {"file_actuators": True}, "declares no actuator"),
        ('<motor name="drive" joint="elbow"/>', {"file_actuators": "driv"}, "Did you mean 'drive'"),
        ('<motor joint="shoulder"/>', {"file_actuators": True, "actuators": SERVO}, "has a servo"),
        ("", {"actuators": SERVO | {"all": {}}}, "in two actuator groups"),
        ("", {"ground": {"friction": -1}}, "must be 0 or more"),
    ],
)
def test_keys_that_cannot_hold_are_refused(build, rest, keys, message):
    with pytest.raises(ConfigError, match=message):
        build(arm(f"<actuator>{rest}</actuator>"), **keys)
