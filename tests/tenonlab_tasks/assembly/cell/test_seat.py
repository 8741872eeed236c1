import json

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import tenonlab
from part_files import gear_and_base, keyed_pin_and_block, loaded, peg_and_block, save
from tenonlab.base.errors import ConfigError
from tenonlab_cli import play, train
from tenonlab_tasks.assembly.cell.seat import Seat
from tenonlab_tasks.assembly.cell.seat_gauge import SeatGauge
from tenonlab_tasks.assembly.mdp import success

QUICK = ["task.rewards.imitation=null", "task.curriculum=null", "sim.threads=1"]


def pose(yaw=0.0, tilt=0.0, shift=(0, 0, 0), about=(0, 0, 0)):
    """Degrees and millimetres."""
    result = np.eye(4)
    result[:3, :3] = Rotation.from_euler("zx", [yaw, tilt], degrees=True).as_matrix()
    result[:3, 3] = (np.add(shift, about) - result[:3, :3] @ about) / 1000
    return result


def seated(env, *poses):
    parts = env.scene["parts"]
    parts.offset[:] = torch.tensor(np.array(poses)[:, :3, 3])
    parts.rotation[:] = torch.tensor(np.array(poses)[:, :3, :3])
    return success.seated(env).tolist()


def test_a_keyed_pin_is_seated_only_the_right_way_round(tmp_path):
    seat = loaded(tmp_path, *keyed_pin_and_block()).seat
    expected = {0: True, 9.9: True, -9.9: True, 10.1: False, -10.1: False, 90: False, 180: False}
    assert {yaw: seat.holds(pose(yaw, about=seat.point * 1e3)) for yaw in expected} == expected


def test_a_gear_is_seated_a_tooth_over_though_the_files_origin_is_off_its_axis(tmp_path):
    assembly = loaded(tmp_path, *gear_and_base(teeth=12))
    assert assembly.origin[0] == pytest.approx(-0.02)
    expected = {30: True, 39: True, 41: False, 45: False, 51: True, -150: True}
    assert {yaw: assembly.seat.holds(pose(yaw)) for yaw in expected} == expected
    assert not assembly.seat.holds(pose(30, shift=(2.1, 0, 0)))
    assert not assembly.seat.holds(pose(30, about=assembly.origin * 1e3))


def test_a_plug_turns_about_its_shank_and_not_about_the_middle_of_its_bounds(tmp_path):
    plug, socket = peg_and_block()
    lever = plug.scale((3, 0.5, 0.2)).translate((15, 0, 30))
    seat = loaded(tmp_path, plug + lever, socket).seat
    assert seat.holds(pose(180, about=(-13.5, 0, 0)))
    assert not seat.holds(pose(180))


def test_the_gauge_agrees_with_a_search_through_every_pose_that_fits_alike():
    rng = np.random.default_rng(0)
    seats = [
        Seat(rng.uniform(-0.02, 0.02, 3), order, 0.003, 0.001, 0.004, 5.0, yaw)
        for order in (0, 1, 2, 3, 7, 40)
        for yaw in (2.0, 10.0, 100.0, 180.0)
    ]
    index = np.arange(2400) % len(seats)
    poses = []
    expected = []
    for seat in (seats[i] for i in index):
        yaw = rng.integers(40) * 360 / (seat.order or 37) + rng.normal(0, seat.yaw_degrees)
        tilt = rng.uniform(0, 6)
        shift = rng.uniform((-2.5, -2.5, -4.5), (2.5, 2.5, 1.5))
        poses.append(pose(yaw, tilt, shift, about=seat.point * 1e3))
        alike = np.arange(seat.order) * 360 / seat.order if seat.order else np.array([yaw])
        yaw_error = np.abs((yaw - alike + 180) % 360 - 180).min()
        is_in_place = np.hypot(*shift[:2]) <= 3 and -4 <= shift[2] <= 1 and tilt <= 5
        expected.append(bool(is_in_place and yaw_error <= seat.yaw_degrees))

    assert 0.2 < np.mean(expected) < 0.8
    assert [seats[i].holds(each) for i, each in zip(index, poses, strict=True)] == expected
    stacked = torch.tensor(np.array(poses), dtype=torch.float32)
    gauge = SeatGauge(seats, torch.tensor(index))
    assert gauge(stacked[:, :3, 3], stacked[:, :3, :3]).tolist() == expected


def test_each_env_has_the_symmetry_of_its_own_part():
    overrides = ["task.assembly_id=[round_peg,rectangular_peg,d_shaft]", *QUICK]
    with tenonlab.make("assembly", 3, overrides) as env:
        assert seated(env, *[pose(8)] * 3) == [True, True, True]
        assert seated(env, *[pose(90)] * 3) == [True, False, False]
        assert seated(env, *[pose(188)] * 3) == [True, True, False]
        assert env.scene["parts"].summary_entries() == {}


def test_the_user_sets_the_tolerances_and_the_symmetry():
    overrides = [
        "task.symmetry=3",
        "task.tolerances={sideways: 0.0005, depth: [-0.001, 0.004], tilt_degrees: 1}",
        "task.tolerances.yaw_degrees=20",
    ]
    with tenonlab.make("assembly", 2, [*overrides, *QUICK]) as env:
        for inside, outside in [
            (pose(shift=(0.4, 0, 0)), pose(shift=(0.4, 0.4, 0))),
            (pose(shift=(0, 0, 3.9)), pose(shift=(0, 0, 4.1))),
            (pose(shift=(0, 0, -0.9)), pose(shift=(0, 0, -1.1))),
            (pose(tilt=0.9), pose(tilt=1.1)),
            (pose(139), pose(141)),
        ]:
            assert seated(env, inside, outside) == [True, False]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task.tolerances.sideways=2", "task.tolerances.sideways: is in metres"),
        ("task.tolerances.sideways=0", "task.tolerances.sideways: must be above 0"),
        ("task.tolerances.depth=-0.001", "task.tolerances.depth: must be above 0"),
        ("task.tolerances.depth=[0.002,0.006]", "task.tolerances.depth: must reach from below"),
        ("task.tolerances.yaw_degrees=200", "task.tolerances.yaw_degrees: must be at most 180"),
        ("task.tolerances.yaw=5", "unknown key.*yaw_degrees"),
        ("task.symmetry=0", "task.symmetry: .* write continuous"),
        ("task.symmetry=round", "task.symmetry: expected .*continuous"),
        ("task.density=7.8", "task.density: is in kg/m³"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(override, message):
    with pytest.raises(ConfigError, match=message):
        tenonlab.make("assembly", 1, [override, *QUICK])


def test_a_summary_records_what_is_not_the_benchmarks(tmp_path, capsys):
    save(tmp_path / "peg", *peg_and_block())
    (tmp_path / "peg/assembly.yaml").write_text("tolerances: {depth: 0.002}\nsymmetry: none")
    run = tmp_path / "run"
    train.main(
        [
            "task=assembly",
            f"task.assembly_id=[round_peg,{tmp_path / 'peg'}]",
            "task.tolerances.sideways=0.0005",
            "task.tolerances.tilt_degrees=3",
            f"run_dir={run}",
            *QUICK,
            *["num_envs=2", "max_iterations=1", "warm_start=null", "anneal=null"],
            *["task.episode_length_s=0.2", "task.evaluation.episodes=2"],
            *["task.evaluation.watchers=null", "task.skill_exporter=null"],
        ]
    )
    assert " 0.0005\n" in capsys.readouterr().out
    play.main([f"checkpoint={run}", f"run_dir={tmp_path / 'play'}", "task.symmetry=auto"])

    def recorded(folder):
        summary = json.loads((folder / "summary.json").read_text())
        return {key: v for key, v in summary.items() if "tolerance" in key or "symmetry" in key}

    tolerances = {"tolerance_sideways": 0.0005, "peg/tolerance_below": 0.002}
    assert recorded(run) == {**tolerances, "peg/given_symmetry": "none"}
    assert recorded(tmp_path / "play") == tolerances
