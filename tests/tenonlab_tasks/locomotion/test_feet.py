"""Three quadrupeds with the same physics, whose feet are bodies, geoms and sites."""

import pytest
import torch

import tenonlab
from tenonlab.base.errors import ConfigError
from tenonlab.mdp import SceneEntityCfg

SOLE = '<geom name="{name}" size="0.03" pos="{pos}" mass="0"/>'
FEET = {
    # A contact's softness follows from its body's centre of mass, so the foot's is the calf's.
    "body": '<body name="{leg}_foot" pos="0 0 -0.25">'
    + '<inertial pos="0 0 0.125" mass="1e-9" diaginertia="1e-12 1e-12 1e-12"/>'
    + SOLE.format(name="{leg}_ball", pos="0 0 0")
    + "</body>",
    "geom": SOLE.format(name="{leg}_foot", pos="0 0 -0.25"),
    "site": SOLE.format(name="{leg}_ball", pos="0 0 -0.25")
    + '<site name="{leg}_foot" pos="0 0 -0.25"/>',
}
LEG = """<body name="{leg}_thigh" pos="{x} {y} 0">
  <joint name="{leg}_hip"/><geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.25"/>
  <body name="{leg}_calf" pos="0 0 -0.25">
    <joint name="{leg}_knee"/><geom type="capsule" size="0.015" fromto="0 0 0 0 0 -0.25"/>{foot}
  </body>
</body>"""
DOG = """<mujoco>
  <default><joint axis="0 1 0"/><geom conaffinity="0"/></default>
  <worldbody><body name="trunk">
    <freejoint/><geom name="torso" type="box" size="0.25 0.1 0.04" mass="6"/>{legs}
  </body></worldbody>
</mujoco>"""
ROBOT = """model: {model}
pos: [0, 0, 0.48]
joint_pos: {{.*_hip: 0.6, .*_knee: -1.2}}
actuators:
  legs: {{stiffness: 40, damping: 1, armature: 0.02}}
selections: {{feet: '{feet}', thighs: [.*_thigh, .*_calf], trunk: {trunk}}}
"""
CORNERS = {"a": (0.2, 0.12), "b": (0.2, -0.12), "c": (-0.2, 0.12), "d": (-0.2, -0.12)}


@pytest.fixture
def make_dog(tmp_path, monkeypatch):
    (tmp_path / "config" / "robot").mkdir(parents=True)
    manifest = '[package]\nname = "dogs"\nversion = "0.1.0"\n[config]\nfolders = ["config"]\n'
    (tmp_path / "extension.toml").write_text(manifest)
    monkeypatch.setenv("TENONLAB_EXTENSIONS", str(tmp_path))

    def make(kind, *overrides, feet=".*_foot"):
        legs = [
            LEG.format(leg=leg, x=x, y=y, foot=FEET[kind].format(leg=leg))
            for leg, (x, y) in CORNERS.items()
        ]
        model = tmp_path / f"{kind}.xml"
        model.write_text(DOG.format(legs="".join(legs)))
        robot = ROBOT.format(model=model, feet=feet, trunk="trunk" if kind == "body" else "torso")
        (tmp_path / "config" / "robot" / f"dog_{kind}.yaml").write_text(robot)
        return tenonlab.make("velocity", 4, [f"robot=dog_{kind}", "sim.threads=1", *overrides])

    return make


def record(env):
    sensor = env.scene["contact_forces"]
    feet = sensor.find("body", ".*_foot")
    calves = sensor.find("body", ".*_calf")
    lift = env.reward_manager.get_term("trot_lift")
    generator = torch.Generator().manual_seed(0)
    steps = []
    for _ in range(30):
        reward = env.step(torch.randn(4, 8, generator=generator))[1]
        steps.append(
            {
                "air": sensor.current_air_time[:, feet].clone(),
                "flight": sensor.last_air_time[:, feet].clone(),
                "calves": sensor.force[:, calves].clone(),
                "height": lift._feet.pos_w[..., 2].clone(),
                "reward": reward,
            }
        )
    return {name: torch.stack([step[name] for step in steps]) for name in steps[0]}


@pytest.mark.parametrize(
    ("kind", "feet"), [("geom", ".*_foot"), ("site", ".*_foot"), ("site", "site:.*_foot")]
)
def test_feet_that_are_geoms_or_sites_behave_as_bodies_do(make_dog, kind, feet):
    expected = record(make_dog("body"))
    assert (expected["air"] == 0).any() and expected["flight"].max() > 0.05
    torch.testing.assert_close(record(make_dog(kind, feet=feet)), expected, atol=2e-3, rtol=1e-3)


def test_a_sensor_and_a_term_may_name_the_kind(make_dog):
    sensor = "{func: tenonlab.sim.sensors.ContactSensor, params: {site_names: .*_foot}}"
    selection = "{name: soles, site_names: a_foot}"
    term = (
        "{func: tenonlab.mdp.undesired_contacts, weight: 1, "
        f"params: {{threshold: 1, sensor_cfg: {selection}}}}}"
    )
    env = make_dog(
        "site",
        "task.events=null",
        f"task.scene.components.soles={sensor}",
        f"task.rewards.a={term}",
    )
    for _ in range(25):
        env.step(torch.zeros(4, 8))
    assert env.scene["soles"].body_names == ["a_foot", "b_foot", "c_foot", "d_foot"]
    assert env.reward_manager.terms["a"]().tolist() == [1] * 4


def foot_height(env, asset_cfg: SceneEntityCfg):
    return env.scene["robot"].data.body_pos_w[:, asset_cfg.body_ids, 2].sum(1)


def test_a_term_that_indexes_bodies_is_not_given_a_geom_s_body(make_dog):
    params = "{asset_cfg: {body_names: a_foot}}"
    term = f"{{func: {__name__}.foot_height, weight: 1, params: {params}}}"
    with pytest.raises(ConfigError, match="'a_foot' is a geom"):
        make_dog("geom", f"task.rewards.mine={term}")
