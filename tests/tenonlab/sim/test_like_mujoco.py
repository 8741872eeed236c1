"""A generated MJCF file is loaded by a scene and by plain MuJoCo, and the two must agree."""

import random
import warnings

import mujoco
import numpy as np
import pytest
import torch

from tenonlab.base.schema import parse
from tenonlab.sim.cfg import PhysicsCfg, SceneCfg, SimCfg
from tenonlab.sim.scene import Scene

ALL = torch.ones(1, dtype=torch.bool)
TIMESTEP = 0.002  # s
MODELS = 60


class Generator:
    """Writes a model in which each feature is there by chance."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.angle = self.rng.choice(["degree", "radian"])
        self.radian = 1.0 if self.angle == "radian" else 180 / np.pi

    def some(self, *choices, chance=0.3):
        return " ".join(choice for choice in choices if self.rng.random() < chance)

    def numbers(self, count, size):
        return " ".join(f"{self.rng.uniform(-size, size):.3f}" for _ in range(count))

    def euler(self):
        return f'euler="{self.numbers(3, 0.6 * self.radian)}"'

    def link(self, name, kind, inside=""):
        unit = self.radian if kind == "hinge" else 0.1
        joint = self.some(
            f'ref="{0.2 * unit}"',
            f'range="{-0.4 * unit} {0.5 * unit}"',
            f'stiffness="3" springref="{-0.1 * unit}"',
            'frictionloss="0.02"',
            'actuatorfrcrange="-0.3 0.2"',
            'actuatorgravcomp="true"',
        )
        inertial = self.some('<inertial pos="0.02 0 0" mass="0.4" diaginertia="4e-3 3e-3 2e-3"/>')
        gravcomp = self.some('gravcomp="0.6"')
        return f"""<body name="{name}" pos="0.15 0 0.03" {self.euler()} {gravcomp}>{inertial}
          <joint name="{name}" type="{kind}" axis="0.2 1 0" {joint if kind != "ball" else ""}/>
          <geom name="{name}" type="capsule" size="0.03" fromto="0 0 0 0.08 0 0"/>
          <geom size="0.02" pos="0 0.05 0" contype="0" conaffinity="0" group="4"/>
          <site name="{name}" pos="0.05 0 0.04"/>{inside}</body>"""

    def floor(self):
        contact = self.some(
            'friction="0.3 0.01 0.002"',
            'condim="6"',
            'solref="0.03 0.9"',
            'solimp="0.8 0.9 0.002"',
            'priority="1"',
            'margin="0.004"',
            'contype="3"',
        )
        plane = f'<geom name="floor" type="plane" size="0 0 1" {contact}'
        return self.rng.choice(
            [
                f"{plane}/>",
                f'{plane} pos="1 2 0" zaxis="0 0 2"/>',
                f'{plane} pos="0 0 0.05"/>',
                f'<frame pos="0 0 1">{plane} pos="0 0 -1"/></frame>',
                f'<body name="stage" pos="0 0 -0.5">{plane} pos="0 0 0.5"/></body>',
            ]
        )

    def header(self):
        compiler = self.some(
            'eulerseq="ZYX"',
            'inertiafromgeom="true"',
            'settotalmass="7"',
            'boundmass="0.5"',
            'boundinertia="0.003"',
            'inertiagrouprange="0 3"',
            'balanceinertia="true"',
            'alignfree="true"',
        )
        option = self.some(
            'density="30" wind="1 0 0"',
            'viscosity="0.2"',
            'gravity="1 0 -7"',
            'cone="elliptic" impratio="3"',
            'noslip_iterations="2"',
            'actuatorgroupdisable="2"',
            'fricmix="min"',
            'o_solref="0.05 1" o_margin="0.01"',
        )
        names = ("equality", "limit", "spring", "frictionloss", "clampctrl", "contact")
        flags = self.some(*(f'{name}="disable"' for name in names), 'override="enable"', chance=0.1)
        size = self.some('<size memory="4M" nuserdata="2" nkey="3"/>')
        return f"""<compiler angle="{self.angle}" {compiler}/>{size}
          <option {option}><flag {flags}/></option>
          <default><joint damping="0.2" armature="0.02"/>
            <geom density="700" friction="0.6"/></default>"""

    def model(self):
        tip = self.link("tip", "ball")
        links = self.link(
            "upper", "hinge", self.link("lower", self.rng.choice(["hinge", "slide"]), tip)
        )
        robot = f"""<body name="trunk" pos="0 0 0.6" {self.euler()}><freejoint name="trunk"/>
          <geom name="trunk" size="0.08"/><site name="trunk"/>{links}</body>"""
        if self.some("framed"):
            robot = f'<frame pos="0.1 0 0.1" euler="0 0 {self.radian}">{robot}</frame>'
        others = self.some(
            """<body name="ball" pos="-1 0 0.3"><freejoint name="ball"/>
              <geom size="0.05" pos="0.01 0 0"/></body>""",
            '<geom name="mound" size="0.3" pos="0.1 0 -0.2"/>',
        )
        floor = self.floor()
        holder = "stage" if "stage" in floor else "world"
        contact = self.some(
            '<pair geom1="trunk" geom2="floor" friction="0.1 0.2"/>',
            f'<exclude body1="{holder}" body2="upper"/>',
        )
        equality = self.some('<joint joint1="lower" joint2="upper" polycoef="0 0.02 0 0 0"/>')
        actuators = self.some(
            '<position joint="upper" kp="2" kv="0.1" timeconst="0.05" group="2"/>',
            '<velocity joint="lower" kv="0.2" forcerange="-0.1 0.1"/>',
            '<intvelocity joint="upper" kp="1" actrange="-0.2 0.2"/>',
            '<damper joint="lower" kv="1" ctrlrange="0 1"/>',
            '<cylinder tendon="sum" timeconst="0.1" area="0.2"/>',
            '<muscle tendon="cable" force="2" lengthrange="0.1 0.5"/>',
            '<adhesion body="trunk" gain="3" ctrlrange="0 1"/>',
            '<pid joint="upper" kp="1" kv="0.1"/>',
            '<dcmotor joint="upper" motorconst="0.1" resistance="1"/>',
            '<orientation joint="tip" kp="0.5"/>',
            '<motor site="lower" gear="0 0 1 0 0 0"/>',
        )
        return f"""<mujoco>{self.header()}
          <worldbody>{floor}{robot}{others}</worldbody>
          <contact>{contact}</contact><equality>{equality}</equality>
          <tendon>
            <fixed name="sum" stiffness="0.5"><joint joint="upper" coef="1"/></fixed>
            <spatial name="cable" damping="0.3"><site site="trunk"/><site site="lower"/></spatial>
          </tendon>
          <actuator>{actuators}<motor joint="upper" gear="2" ctrlrange="-0.1 0.1"/></actuator>
          <sensor><framepos objtype="site" objname="tip"/><tendonpos tendon="cable"/></sensor>
          <keyframe><key name="start" qpos="0.1 0 0.7 0.8 0 0 0.6 0.1 0.01 0.6 0.8 0 0"
            qvel="0.3 0 0 0 0.5 0 0.2" ctrl="0.05"/></keyframe>
        </mujoco>"""


@pytest.mark.parametrize("seed", range(MODELS))
def test_a_generated_model_is_and_moves_as_in_plain_mujoco(seed, tmp_path):
    text = Generator(seed).model()
    (tmp_path / "robot.xml").write_text(text)
    has_keyframe = seed % 3 == 0
    robot = {
        "model": str(tmp_path / "robot.xml"),
        "file_actuators": True,
        "keyframe": "start" if has_keyframe else False,
    }
    cfg = parse(SceneCfg, {"ground": {} if seed % 2 else None, "entities": {"robot": robot}})
    physics = PhysicsCfg(timestep=TIMESTEP, integrator="euler")
    with warnings.catch_warnings(action="error"):  # MuJoCo's own, of what `attach` leaves out.
        scene = Scene(cfg, physics, SimCfg(iterations=100, ls_iterations=50, tolerance=1e-8), 1)
    sim = scene.sim
    scene.reset(ALL)

    with warnings.catch_warnings(action="ignore"):
        model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    if has_keyframe:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    for field in ("body_mass", "body_inertia", "jnt_range", "jnt_limited", "qpos_spring"):
        np.testing.assert_allclose(getattr(sim.model, field), getattr(model, field), atol=1e-9)
    for field in ("qpos", "qvel", "act", "ctrl"):
        np.testing.assert_allclose(getattr(sim, field)[0], getattr(data, field), atol=1e-6)
        getattr(data, field)[:] = getattr(sim, field)[0]  # The same rounding.
    root = scene["robot"].data
    np.testing.assert_allclose(root.default_root_pos[0], data.qpos[:3], atol=1e-6)

    sim.ctrl[0] += torch.rand(model.nu, generator=torch.Generator().manual_seed(seed)) / 2
    data.ctrl[:] = sim.ctrl[0]
    steps = round(1 / TIMESTEP)
    scene.step(steps)
    mujoco.mj_step(model, data, steps)
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(sim.qpos[0], data.qpos, atol=1e-4)
    np.testing.assert_allclose(sim.sensordata[0], data.sensordata, atol=1e-4)
