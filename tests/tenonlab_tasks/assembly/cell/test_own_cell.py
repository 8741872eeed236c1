"""Other arms and grippers, a socket at any pose, fixtures, and a grasp that is given."""

import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
import yaml
from scipy.spatial.transform import Rotation

import tenonlab
from backends import EVERYWHERE, sim_overrides
from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import parse
from tenonlab.config.check import check
from tenonlab.config.compose import compose
from tenonlab.managers.term import Term
from tenonlab.sim.arm_cfg import GripperCfg
from tenonlab.sim.view.solids import solids_of
from tenonlab_rl.evaluation import evaluate
from tenonlab_tasks.assembly.cell.hand import gripper_of, shapes_of
from tenonlab_tasks.assembly.cell.staging import stage
from tenonlab_tasks.assembly.demonstrations import paths
from tenonlab_tasks.assembly.demonstrations.recording import write_disassembly
from tenonlab_tasks.assembly.mdp.success import seated

MANUAL = Path(__file__).parents[4] / "docs" / "cell.md"
RESET = "task.events.reset_parts.params"
SLOWER = "task.episode_lengths_s.hard=8"
LEVEL = "task.socket.rpy_degrees=[90,0,0]"
TABLE = "task.fixtures.table={size: [1, 1, 0.02], pos: [0, 0, -0.015]}"


@cache
def plain(*choices):
    return compose(["task.curriculum=null", "task.rewards.imitation=null", *choices])


def make(*overrides, robot="franka", num_envs=4, place="cpu"):
    config = plain(f"robot={robot}", *(sim_overrides(place) or ["sim.threads=1"]))
    return tenonlab.make(config, num_envs, overrides, auto_reset=False)


def spiral_seats(env):
    spiral = Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral")
    spiral.reset(torch.ones(env.num_envs, dtype=torch.bool))
    for _ in range(60):
        env.step(spiral())
    return seated(env).float().mean()


def joints_within_limits(env):
    low, high = torch.tensor(env.sim.model.jnt_range).T
    return bool(((env.sim.qpos > low) & (env.sim.qpos < high)).all())


def test_the_ur5e_has_the_published_kinematics_and_masses():
    with make(robot="ur5e", num_envs=8) as env:
        env.sim.qpos.uniform_(-3, 3, generator=torch.Generator().manual_seed(0))
        env.scene.forward(torch.ones(8, dtype=torch.bool))
        model = env.sim.model
        flange = model.body("robot/flange").id
        offsets = (0.1625, 0, 0, 0.1333, 0.0997, 0.0996)
        table = list(
            zip(offsets, (0, -0.425, -0.3922, 0, 0, 0), (90, 0, 0, 90, -90, 0), strict=True)
        )
        for index, qpos in enumerate(env.sim.qpos.numpy()):
            pos, turn = np.zeros(3), Rotation.identity()
            for angle, (d, a, alpha) in zip(qpos, table, strict=True):
                turn = turn * Rotation.from_euler("z", angle)
                pos = pos + turn.apply([a, 0, d])
                turn = turn * Rotation.from_euler("x", alpha, degrees=True)
            assert env.sim.xpos[index, flange].numpy() == pytest.approx(pos, abs=1e-5)
            assert env.sim.xmat[index, flange].numpy() == pytest.approx(turn.as_matrix(), abs=1e-5)
        masses = model.body_mass[model.jnt_bodyid]
        assert masses == pytest.approx([3.761, 8.058, 2.846, 1.37, 1.3, 0.365])


@pytest.mark.parametrize(
    ("robot", "rpy", "way_out"),
    [
        ("ur5e", [0, 0, 0], [0, 0, 1]),
        ("ur5e", [0, -90, 0], [-1, 0, 0]),
        ("franka", [90, 0, 0], [0, -1, 0]),
        ("franka", [30, 0, 90], [0.5, 0, 0.75**0.5]),
    ],
)
def test_the_plug_starts_before_a_socket_at_any_pose_and_is_seated(robot, rpy, way_out):
    where = [f"task.socket.rpy_degrees={rpy}", "task.socket.pos=[0.5,0.1,0.25]"]
    with make(*where, f"{RESET}.socket_spread=0", f"{RESET}.spread=0", robot=robot) as env:
        parts = env.scene["parts"]
        from_seat = parts.plug_pos - torch.tensor([0.5, 0.1, 0.25])
        assert (from_seat / parts.offset[:, 2:]).numpy() == pytest.approx(
            np.tile(way_out, (4, 1)), abs=1e-3
        )
        assert env.sim.model.opt.gravity == pytest.approx([0, 0, -9.81])
        assert parts.contact_force().abs().max() < 0.05
        assert spiral_seats(env) == 1 and joints_within_limits(env)


def test_the_goals_errors_follow_the_sockets_axis():
    errors = f"{RESET}.protocols.standard={{goal_std: 0.002, goal_axial_std: 0.0}}"
    with make(LEVEL, errors, num_envs=128) as env:
        error = env.scene["sensor_model"].goal.pos - env.scene["parts"].socket_pos
        assert error.std(dim=0).numpy() == pytest.approx([0.002, 0, 0.002], rel=0.2, abs=1e-6)


@pytest.mark.parametrize("protocol", ["standard", "realistic"])
def test_a_yaw_beyond_the_wrists_range_is_met_with_the_grasp_turned_round(protocol):
    yaws = [f"{RESET}.socket_yaw_degrees=[180,220]", "task.assembly_id=d_shaft"]
    with make(*yaws, f"task.protocol={protocol}", num_envs=8) as env:
        parts = env.scene["parts"]
        assert (env.sim.qpos[:, 6] - 0.785).abs().max() < 2.0
        assert (parts.rotation - torch.eye(3)).abs().max() < 0.1


def test_a_nuts_strokes_move_into_the_wrists_range():
    turned = ["task.socket.rpy_degrees=[0,0,90]", "task.assembly_id=bayonet"]
    with make(*turned) as env:
        spiral = Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral")
        spiral.reset(torch.ones(4, dtype=torch.bool))
        for _ in range(100):
            env.step(spiral())
            assert env.sim.qpos[:, 6].abs().max() < 2.89
        assert seated(env).sum() >= 3


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task.socket.pos=[2,0,0.2]", r"^task.socket: the arm reaches none.*stays 12\d\d mm"),
        ("task.socket.pos=[600,0,200]", "which is in metres"),
        ("task.socket.pos=[inf,0,0]", "^task.socket.pos: must be finite"),
        (f"{RESET}.socket_spread=0.5", "reaches only .* narrow socket_spread"),
        ("task.fixtures.a={size: [600, 600, 20]}", "^task.fixtures.a.size: .*Give it in metres"),
        ("task.fixtures.a={pos: [0, 0, 0]}", "either the `size` of a box or a `mesh`"),
        ("task.fixtures.lid={size: [0.1, 0.1, 0.002], pos: [0, 0, 0.018]}", "lid: .*inside it"),
        ("task.fixtures.all={size: [1, 1, 1]}", "all: .*inside it"),
        ("task.fixtures=[{size: [0.01, 0.01, 0.3], pos: [0.028, 0, 0.1]}]", "stay clear of 0,"),
        ("task.grasp.pos=[0,0,30]", "^task.grasp: .*0.0090 to 0.0510 m above"),
        ("task.grasp.pos=[0.02,0,0.03]", "the pads miss the plug"),
        ("task.grasp.pos=[0,0,0.015]", "would meet the socket"),
        (f"{RESET}.socket_spread=50", "socket_spread: .*Give it in metres"),
        ("task.socket.yaw=10", "^task.socket.yaw: unknown key. Choose from: pos, rpy_degrees"),
        ("task.socket={rpy: [90, 0, 0]}", "^task.socket.rpy: unknown key"),
        ("task.socket=null", r"^task.socket: must keep its keys \(pos, rpy_degrees\)"),
        ("task.socket=[0.5,0,0.2]", "^task.socket: must keep its keys.*task.socket.pos="),
        ("task.fixtures.my table={size: [1, 1, 1]}", "with names of only"),
        ('task.fixtures={"a b": {size: [1, 1, 1]}}', "no quotes round them"),
        ("robot.tool={link: panda_hand, mass: 900}", "mass: .*Give it in kg"),
        ("robot={tool: {link: panda_link2}, joint_pos: 0}", "is robot.tool.link the arm's last"),
        ("robot.selections.fingers=[a,b]", "give the robot a `tool"),
    ],
)
def test_a_cell_that_cannot_work_is_refused_by_cause(override, message):
    with pytest.raises(ConfigError, match=message):
        make(override)


def test_a_section_keeps_a_key_whose_reference_was_overridden_and_any_if_it_is_read_whole():
    check(plain().override(f"{RESET}.socket_pos=[0.5,0,0.2]"))
    check(plain().override("task.max_force=${task.episode_lengths_s.realistic}", SLOWER))


def test_angles_that_look_like_radians_are_warned_of(caplog):
    turned = ["task.socket.rpy_degrees=[0,-1.571,0]", "robot.tool.rpy_degrees=[0,0,3.14]"]
    given = ["task.grasp={pos: [0, 0, 0.03], yaw_degrees: 0.785}"]
    given += ["task.fixtures.a={size: [1, 1, 1], rpy_degrees: [1.57, 1.5, 0]}"]
    stage(plain("robot=ur5e").override(*turned, *given).resolved["task"])
    assert set(re.findall(r"radians. If it is, write (\S+)\.", caplog.text)) == {
        "-90",
        "180",
        "45",
        "90",
    }


def test_the_picture_has_no_rod_between_the_pads():
    layout = stage(plain("robot=ur5e").resolved["task"])
    model = layout.reach.model
    for finger, side in zip(layout.fingers, (0.03, -0.03), strict=True):
        model.body(finger).pos[1] = side
    assert len(solids_of(model, model.qpos0, layout.site)) == (model.geom_group < 3).sum()


def test_a_pad_that_is_wider_than_its_finger_is_refused():
    with pytest.raises(ConfigError, match=r"robot.gripper.pad: is 0.1 m across"):
        make("robot.gripper.pad=[0.1,0.01]", robot="ur5e")


def test_the_place_that_a_refusal_suggests_is_within_reach():
    tilted = "task.socket.rpy_degrees=[0,30,0]"
    with pytest.raises(ConfigError) as refusal:
        make(tilted)
    with make(tilted, re.search(r"(task.socket.pos=\S+) is within", str(refusal.value))[1]) as env:
        assert spiral_seats(env) == 1


def test_a_given_grasp_is_the_one_that_holds_the_plug(caplog):
    with make("task.grasp={pos: [0, 0, 0.03], yaw_degrees: 90}") as env:
        parts = env.scene["parts"]
        assert (parts.tool_pos - parts.plug_pos)[:, 2].numpy() == pytest.approx(
            [0.03] * 4, abs=1e-5
        )
        assert parts.tool_axes[:, 0, 1].abs().min() > 0.98  # The fingers close along x.
        assert parts.assemblies[0].grasp.width == pytest.approx(0.008, abs=2e-4)
    assert not caplog.text


@pytest.mark.parametrize("place", EVERYWHERE)
def test_a_table_stops_a_plug_that_misses_the_socket(place):
    with make(TABLE, f"{RESET}.spread=0", num_envs=2, place=place) as env:
        parts = env.scene["parts"]
        target = env.scene["robot"].impedance_target()[0]
        target[0, 1] += 0.07  # The other plug stays where it is.
        for step in range(24):
            if step >= 6:
                target[0, 2] = (target[0, 2] - 0.004).maximum(parts.tool_pos[0, 2] - 0.005)
            env.scene.step(8, step_dt=env.step_dt)
        assert parts.offset[0, 2].item() == pytest.approx(-0.005, abs=2e-4)
        assert parts.fixture_force.tolist() == pytest.approx([15.0, 0.0], abs=0.5)
        assert parts.contact_force()[0, 2].item() == pytest.approx(15.0, abs=0.5)


def test_the_grasp_turns_from_a_wall_and_the_palm_meets_it_when_driven_there():
    def half_run_into_it(env):
        actions = torch.zeros(env.num_envs, 6)
        actions[::2, 1] = 1.0
        return lambda env: actions

    wall = "task.fixtures.wall={size: [0.4, 0.01, 0.3], pos: [0, 0.075, 0.1]}"
    with make(wall) as env:
        assert abs(np.degrees(env.scene["parts"].assemblies[0].grasp.yaw)) > 70
        for _ in range(60):
            env.step(half_run_into_it(env)(env))
        # The palm is 63 mm wide, and the wall's face is at 70 mm.
        assert env.scene["parts"].offset[::2, 1].max() < 0.04
    config = plain().override(wall, "task.evaluation.baselines=null", "sim.threads=1")
    assert evaluate(config, half_run_into_it, episodes=4)["hit_fixture"] == 0.5


def test_a_fixture_lies_alike_in_every_frame_and_a_far_one_is_warned_of(tmp_path, caplog):
    block = trimesh.creation.box(bounds=[(40, -5, 0), (50, 5, 10)])
    block.export(tmp_path / "block.stl")
    fixtures = {
        "socket": {"size": [0.01] * 3, "pos": [0.045, 0, 0.005]},
        "world": {"size": [0.01] * 3, "pos": [0.645, -0.005, 0.1935], "frame": "world"},
        "mesh": {"mesh": str(tmp_path / "block.stl"), "units": "mm", "frame": "socket"},
        "files": {"mesh": str(tmp_path / "block.stl"), "units": "mm"},
        "far": {"size": [0.01] * 3, "pos": [0.6, 0, 0.2]},
    }
    config = plain().override(LEVEL).merge({"task.fixtures": fixtures})
    with tenonlab.make(config, 1) as env:
        parts = env.scene["parts"]
        (assembly,) = parts.assemblies
        placed = parts.layout.fixtures.whole(assembly)
    bounds = {name: trimesh.Trimesh(*mesh).bounds for name, mesh in placed.items()}
    for name in ("socket", "world", "mesh"):
        assert bounds[name] == pytest.approx(block.bounds / 1000)
    assert bounds["files"] + assembly.file_from_working[:3, 3] == pytest.approx(block.bounds / 1000)
    assert "task.fixtures.far lies too far" in caplog.text

    fixtures["mesh"]["units"] = None
    with pytest.raises(ConfigError, match=r"^task.fixtures.mesh: .*10 m across.*`units`"):
        tenonlab.make(config.merge({"task.fixtures": fixtures}), 1)


def test_boxes_cover_a_tapered_finger_and_keep_its_tip_slim(tmp_path):
    root = [(x, y, 0) for x in (-12, 12) for y in (0, 20)]
    tip = [(x, y, 60) for x in (-2, 2) for y in (0, 3)]
    trimesh.convex.convex_hull(np.add(root + tip, (100, -7, 3))).export(tmp_path / "finger.stl")
    finger = {"mesh": str(tmp_path / "finger.stl"), "units": "mm"}
    cfg = parse(GripperCfg, {"finger": finger, "palm": {"size": [0.05, 0.1, 0.04]}, "stroke": 0.05})
    gripper = gripper_of(cfg)
    assert gripper.palm_size == pytest.approx((0.05, 0.1, 0.04)) and not gripper.palm_tiers
    assert gripper.palm_height == pytest.approx(0.06) and gripper.finger_size[0] < 0.013

    points, _ = trimesh.sample.sample_surface(trimesh.Trimesh(*shapes_of(cfg)[0]), 2000, seed=0)
    covered = np.zeros(len(points), dtype=bool)
    for (width, thickness, length), underside in gripper.finger_boxes:
        low = np.array([-width / 2, 0, -underside - length]) - 1e-6
        high = np.array([width / 2, thickness, -underside]) + 1e-6
        covered |= ((low <= points) & (points <= high)).all(axis=1)
    assert covered.all()

    gripper_keys = {"robot.gripper": {"finger": finger | {"size": None}, "pad": None}}
    with tenonlab.make(plain("robot=ur5e").merge(gripper_keys), 4, auto_reset=False) as env:
        assert len(env.scene["parts"].assemblies[0].grasp.boxes) == 9
        assert spiral_seats(env) == 1


def test_the_realistic_protocol_takes_the_arms_datasheet_and_grip():
    with make("task.protocol=realistic", robot="ur5e", num_envs=64) as env:
        force = env.scene["parts"].grip[:, 0]
        assert 20 * 100 / 70 <= force.min() < 32 and 54 < force.max() <= 40 * 100 / 70
        assert env.cfg.task.scene.components["motor_limits"].params["speed"] == 3.1416


def test_the_manuals_robot_file_makes_frankas_urdf_assemble(reference_urdf):
    keys = yaml.safe_load(re.search(r"```yaml\n(model:.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    config = plain()
    config = config.with_source(
        config.source | {"robot": keys | {"model": str(reference_urdf("franka"))}}
    )
    with tenonlab.make(config, 8, auto_reset=False) as env, make(num_envs=8) as ours:
        assert spiral_seats(env) == 1 and joints_within_limits(env)
        ours.sim.qpos.copy_(env.sim.qpos)
        ours.scene.forward(torch.ones(8, dtype=torch.bool))
        assert (ours.scene["parts"].tool_pos - env.scene["parts"].tool_pos).abs().max() < 1e-5
        assert (ours.scene["parts"].tool_axes - env.scene["parts"].tool_axes).abs().max() < 1e-5


def test_demonstrations_are_simulated_in_the_configured_cell_and_lead_along_the_axis(monkeypatch):
    seen = []
    record = paths.record

    def watched(env, count):
        seen.append((env.scene["robot"].joint_names[0], env.scene["parts"].tool_axes[0, 1, 2]))
        return record(env, 4)

    monkeypatch.setattr(paths, "record", watched)
    monkeypatch.setattr(paths, "CACHE_VERSION", f"test{os.getpid()}")
    monkeypatch.setattr(paths, "PATHS", 4)
    for overrides in ([LEVEL], [LEVEL], []):
        with make(*overrides, robot="ur5e") as env:
            (way_in,) = paths.insertion_paths(env.scene["parts"], None, threads=1)
        inside = way_in[way_in[..., 2] < 0.012]
        assert way_in[:, 0, 2].min() > 0.02 and inside[:, :2].abs().max() < 0.002
    assert [name for name, _ in seen] == ["shoulder_pan_joint"] * 2
    assert [round(float(along_y)) for _, along_y in seen] == [1, 0]


@pytest.mark.parametrize("recorded_in", [[], [LEVEL]])
def test_a_level_socket_takes_a_file_of_its_own_cell_or_an_upright_one(recorded_in, tmp_path):
    config = compose(["task=disassembly", "sim.threads=1", "num_envs=100", *recorded_in])
    file = write_disassembly(config, tmp_path)
    with make(LEVEL) as env:
        (way_in,) = paths.insertion_paths(env.scene["parts"], str(file), threads=1)
    assert way_in[:, 0, 2].min() > 0.02


def test_a_saved_config_still_follows_the_sockets_pose(tmp_path):
    plain().save(tmp_path / "config.yaml")
    task = plain().merge_file(tmp_path / "config.yaml").override(LEVEL).resolved["task"]
    assert task["scene"]["components"]["parts"]["params"]["reset"]["socket_rpy_degrees"][0] == 90
