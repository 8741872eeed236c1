"""Random robots, each written as a URDF and as an MJCF. Plain MuJoCo runs the MJCF."""

from typing import NamedTuple

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

KINDS = ("revolute", "prismatic", "continuous", "fixed", "spherical", "planar", "locked", "mimic")
EQUALITIES = {"locked": 'polycoef="0.2 0 0 0 0"', "mimic": 'joint2="j0" polycoef="0.1 -1.5 0 0 0"'}
START = {"locked": 0.2, "mimic": 0.1}  # rad, where those equalities hold


class Twins(NamedTuple):
    urdf: str
    mjcf: str


def words(*values):
    return " ".join(repr(float(value)) for value in np.hstack(values))


def origin(rng, reach):
    """The URDF's `<origin>`, the position and the rotation."""
    pos = rng.uniform(-reach, reach, 3)
    rpy = rng.uniform(-1.5, 1.5, 3)
    rotation = Rotation.from_euler("xyz", rpy)  # About the fixed axes.
    turn = f'rpy="{words(rpy)}"'
    if rng.random() < 0.3:
        turn = f'quat_xyzw="{words(rotation.as_quat())}"'
    return f'<origin xyz="{words(pos)}" {turn}/>', pos, rotation


def pose(pos, rotation):
    return f'pos="{words(pos)}" quat="{words(np.roll(rotation.as_quat(), 1))}"'


def inertial(rng):
    element, pos, rotation = origin(rng, 0.05)
    mass = rng.uniform(0.5, 2)
    points = rng.normal(0, 0.1, (6, 3))
    inertia = mass / 6 * ((points**2).sum() * np.eye(3) - points.T @ points)
    entries = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])
    names = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
    stated = " ".join(f'{n}="{v}"' for n, v in zip(names, inertia[entries], strict=True))
    turned = rotation.as_matrix() @ inertia @ rotation.as_matrix().T
    return Twins(
        f'<inertial>{element}<mass value="{mass}"/><inertia {stated}/></inertial>',
        f'<inertial pos="{words(pos)}" mass="{mass}" fullinertia="{words(turned[entries])}"/>',
    )


def collision(rng, friction):
    element, pos, rotation = origin(rng, 0.05)
    kind = rng.choice(["box", "sphere", "cylinder", "capsule"])
    size = rng.uniform(0.05, 0.15, 3)
    stated, halves = {
        "box": (f'size="{words(size)}"', size / 2),
        "sphere": (f'radius="{size[0]}"', size[0]),
    }.get(kind, (f'radius="{size[0]}" length="{size[1]}"', [size[0], size[1] / 2]))
    surface = f'friction="{friction}" priority="1"' if friction else ""
    return Twins(
        f"<collision>{element}<geometry><{kind} {stated}/></geometry></collision>",
        f'<geom type="{kind}" size="{words(halves)}" {pose(pos, rotation)} {surface}/>',
    )


def link(rng):
    friction = rng.choice([0, rng.uniform(0.2, 1.5)])  # 0: none is stated.
    parts = [inertial(rng), *(collision(rng, friction) for _ in range(rng.integers(1, 3)))]
    contact = f'<contact><lateral_friction value="{friction}"/></contact>' if friction else ""
    return Twins("".join(p.urdf for p in parts) + contact, "".join(p.mjcf for p in parts))


def joint(rng, name, kind):
    """What the URDF's `<joint>` holds, and the MJCF's joints."""
    damping, friction = rng.uniform(0.01, 0.2, 2)
    urdf = f'<dynamics damping="{damping}" friction="{friction}"/>'
    shared = f'damping="{damping}" frictionloss="{friction}"'
    if kind == "fixed":
        return Twins(urdf, "")
    if kind == "spherical":
        return Twins(urdf, f'<joint name="{name}" type="ball" {shared}/>')
    if kind == "planar":
        axes = (("TX", "slide", "1 0 0"), ("TY", "slide", "0 1 0"), ("RZ", "hinge", "0 0 1"))
        joints = (f'<joint name="{name}_{n}" type="{t}" axis="{a}" {shared}/>' for n, t, a in axes)
        return Twins(urdf + '<axis xyz="0 0 1"/>', "".join(joints))

    axis = [1, 0, 0]  # If none is stated.
    if rng.random() < 0.7:
        axis = rng.normal(0, 2, 3)
        urdf += f'<axis xyz="{words(axis)}"/>'
    effort = rng.choice([-0.1, 0, 0.2, 50])
    if effort > 0:
        shared += f' actuatorfrcrange="{-effort} {effort}"'
    lower, upper = rng.uniform(0.05, 0.3, 2) * [-1, 1]
    bounds = f'lower="{lower}" upper="{upper}"'
    if kind in ("revolute", "prismatic"):
        if rng.random() < 0.4:
            lower = 0
            bounds = f'upper="{upper}"'
        shared += f' range="{lower} {upper}"'
    if kind == "locked":
        bounds = 'lower="0.2" upper="0.2"'
        shared += ' range="0.1999 0.2001"'
    if kind == "mimic":
        urdf += '<mimic joint="j0" multiplier="-1.5" offset="0.1"/>'
    urdf += f'<limit {bounds} effort="{effort}" velocity="100"/>'
    engine_kind = "slide" if kind == "prismatic" else "hinge"
    return Twins(urdf, f'<joint name="{name}" type="{engine_kind}" axis="{words(axis)}" {shared}/>')


def random_robot(rng, kinds, floating):
    """A tree with a joint of each of those kinds. Only the ground touches its links."""
    links = [link(rng) for _ in range(len(kinds) + 1)]
    urdf = "".join(f'<link name="l{i}">{twins.urdf}</link>' for i, twins in enumerate(links))
    bodies = [twins.mjcf for twins in links]
    equalities = ""
    for index, kind in reversed(list(enumerate(kinds))):
        parent = rng.integers(index + 1)
        element, pos, rotation = origin(rng, 0.15)
        twins = joint(rng, f"j{index}", kind)
        stated = {"locked": "revolute", "mimic": "continuous"}.get(kind, kind)
        ends = f'<parent link="l{parent}"/><child link="l{index + 1}"/>'
        urdf += f'<joint name="j{index}" type="{stated}">{ends}{element}{twins.urdf}</joint>'
        inside = twins.mjcf + bodies[index + 1]
        bodies[parent] += f'<body name="l{index + 1}" {pose(pos, rotation)}>{inside}</body>'
        if kind in EQUALITIES:
            equalities += f'<joint joint1="j{index}" {EQUALITIES[kind]} solimp=".999 .999 .001"/>'
    root = f'<body name="l0" pos="0 0 0.7">{"<freejoint/>" * floating}{bodies[0]}</body>'
    return Twins(
        f'<robot name="r">{urdf}</robot>',
        f"""<mujoco><compiler angle="radian"/>
        <option timestep="0.004" integrator="implicitfast" iterations="100" tolerance="1e-12"/>
        <default><geom conaffinity="0"/></default>
        <worldbody><geom type="plane" size="0 0 1" conaffinity="1"/>{root}</worldbody>
        <equality>{equalities}</equality></mujoco>""",
    )


@pytest.mark.parametrize("seed", range(24))
def test_a_urdf_is_the_robot_of_its_mjcf(make, seed):
    rng = np.random.default_rng(seed)
    kinds = ["revolute", KINDS[seed % len(KINDS)], *rng.choice(KINDS[:5], 2)]
    floating = seed % 3 > 0
    twins = random_robot(rng, kinds, floating)
    start = {f"j{index}": START[kind] for index, kind in enumerate(kinds) if kind in START}
    env = make(
        twins.urdf,
        "task.scene.ground={}",
        "sim.iterations=100",
        "sim.tolerance=1e-12",
        floating=floating,
        pos=[0, 0, 0.7],
        joint_pos=start or 0.0,
    )
    robot = env.scene["robot"]

    spec = mujoco.MjSpec.from_string(twins.mjcf)
    for name in robot.joint_names:
        spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=name)
    model = spec.compile()
    data = mujoco.MjData(model)
    for name, value in start.items():
        data.joint(name).qpos = value
    bodies = [model.body(name).id for name in robot.body_names]
    joints = [model.joint(name).id for name in robot.joint_names]

    def assert_same_pose(tolerance):
        mujoco.mj_forward(model, data)
        assert robot.data.body_pos_w[0].numpy() == pytest.approx(data.xpos[bodies], abs=tolerance)
        angles = data.qpos[model.jnt_qposadr[joints]]
        assert robot.data.joint_pos[0].numpy() == pytest.approx(angles, abs=tolerance)

    assert_same_pose(1e-6)
    assert env.sim.model.body_mass[robot.ids["body"]] == pytest.approx(model.body_mass[bodies])
    limits = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], [-np.inf, np.inf])
    assert robot.data.joint_pos_limits[0].numpy() == pytest.approx(limits)

    torques = torch.tensor(rng.uniform(-0.5, 0.5, (1, len(joints))), dtype=torch.float32)
    data.ctrl = torques[0].numpy()
    touched = False
    for _ in range(50):
        env.step(torques)
        mujoco.mj_step(model, data, 5)
        touched |= data.ncon > 0
    assert touched or not floating
    assert_same_pose(2e-3)
