"""The routes that are found in meshes, held against exact intersections of the solids."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from part_files import box, loaded, peg_and_block, save, solid
from tenonlab.base.errors import BadKeyError, ConfigError, FileError
from tenonlab.config.check import check
from tenonlab.config.compose import compose
from tenonlab_cli.inspect import main as inspect
from tenonlab_tasks.assembly.cell import seat_summary, strokes
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.cell.mate import StraightMate
from tenonlab_tasks.assembly.cell.turning_mates import BayonetMate, ThreadMate, mate_of
from tenonlab_tasks.assembly.parts import sections
from tenonlab_tasks.assembly.parts.catalogue import Source, find
from tenonlab_tasks.assembly.parts.settings import MateSettings, Tolerances
from turning_parts import key_and_lock, nut_and_bolt, screw_and_plate


def overlap(assembly, yaw, height):
    """In mm³."""
    plug = solid(assembly.plug).rotate((0, 0, math.degrees(yaw))).translate((0, 0, height))
    return (plug ^ solid(assembly.socket)).volume() * 1e9


def pose(yaw, height):
    matrix = np.eye(4)
    matrix[:2, :2] = [[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]]
    matrix[2, 3] = height
    return matrix


def assert_leads_out(assembly):
    route = assembly.route
    for yaw in np.linspace(route.seat_yaw, route.catch_yaw, 4):
        assert overlap(assembly, yaw, route.lead * (yaw - route.seat_yaw) / math.tau) < 0.05
    for height in np.linspace(route.entry_height + 5e-5, assembly.disassembly_distance, 4):
        assert overlap(assembly, route.entry_yaw, height) < 0.01
    assert overlap(assembly, route.entry_yaw, route.entry_height - 3e-4) > 0.01
    assert overlap(assembly, route.seat_yaw, route.pitch / 2 or 0.002) > 1


@pytest.mark.parametrize(("lead", "starts"), [(2.0, 1), (-1.5, 1), (6.0, 3)])
def test_a_threads_pitch_hand_and_starts_are_found(tmp_path, lead, starts):
    assembly = loaded(tmp_path, *nut_and_bolt(lead, starts), mate=ThreadMate())
    route = assembly.route
    assert (route.lead, route.entries) == (pytest.approx(lead / 1000, rel=0.007), starts)
    assert route.turn * lead < 0
    assert_leads_out(assembly)


def test_a_screw_stops_on_its_head(tmp_path):
    route = loaded(tmp_path, *screw_and_plate(), mate=ThreadMate(pitch=0.0015)).route
    assert (route.lead, route.drop, route.end_height) == pytest.approx((0.0015, 0, 0), abs=1e-9)


def test_a_lopsided_nut_out_of_phase_on_a_far_axis_is_placed(tmp_path):
    nut, bolt = nut_and_bolt()
    nut = (nut + box(10, 4, 2, 8, (12, 0))).rotate((0, 0, 120))
    bolt += box(50, 30, -10, -7, (10, 5))
    moved = (part.translate((31, -17, 5)).rotate((-90, 0, 0)) for part in (nut, bolt))
    assembly = loaded(tmp_path, *moved, mate=ThreadMate("+y"))
    np.testing.assert_allclose(assembly.file_from_working[:3, 3], [0.031, 0.005, 0.017], atol=3e-5)
    assert math.degrees(assembly.route.seat_yaw) == pytest.approx(-120, abs=3)
    assert_leads_out(assembly)


@pytest.mark.parametrize(("degrees", "lugs"), [(90, 1), (-50, 3), (170, 1)])
def test_a_bayonets_turn_and_lugs_are_found(tmp_path, degrees, lugs):
    assembly = loaded(tmp_path, *key_and_lock(degrees, lugs), mate=BayonetMate())
    assert math.degrees(assembly.route.turn) == pytest.approx(-degrees, abs=1)
    assert assembly.symmetry.order == lugs
    assert_leads_out(assembly)


def test_the_built_in_pairs_are_sound():
    nut, bayonet, gear = (load(Source(name)) for name in ("nut_and_bolt", "bayonet", "gear_set"))
    assert str(nut.route) == "a right-hand thread with a pitch of 1.75 mm"
    assert str(bayonet.route) == "a bayonet that locks 60 deg clockwise"
    for assembly in (nut, bayonet, gear):
        assert assembly.plug.is_volume and assembly.socket.is_volume and assembly.grasp.clear
        assert sections.clearance(assembly.plug, assembly.socket).distance > 0.15e-3
    assert_leads_out(nut)
    assert_leads_out(bayonet)
    assert nut.grasp.width == pytest.approx(0.018)  # Across its flats.

    tooth = math.tau / 24
    assert (gear.route, gear.symmetry.order) == (None, 24)
    assert overlap(gear, tooth, 1e-5) == 0 and overlap(gear, tooth / 2, 1e-5) > 10


def test_a_nut_is_seated_within_three_eighths_of_a_pitch_at_any_yaw():
    seat = load(Source("nut_and_bolt")).seat
    for yaw in (0.0, 0.5, 3.0):
        found = [seat.holds(pose(yaw, pitches * 0.00175)) for pitches in (-0.38, -0.37, 0.37, 0.38)]
        assert found == [False, True, True, False]


def test_a_bayonet_is_seated_only_when_it_is_locked():
    seat = load(Source("bayonet")).seat
    found = [seat.holds(pose(math.radians(degrees), 0)) for degrees in (0, 9, 11, 60, 180)]
    assert found == [True, True, False, False, True]
    assert not seat.holds(pose(0, 0.010))  # On the lid.


@pytest.mark.parametrize(
    ("parts", "mate", "cure"),
    [
        (nut_and_bolt, StraightMate(), "set task.mate.type=thread task.mate.pitch=0.002."),
        (nut_and_bolt, BayonetMate(), "set task.mate.type=thread task.mate.pitch=0.002."),
        (nut_and_bolt, ThreadMate(pitch=0.0015), "task.mate.pitch=0.002."),
        (nut_and_bolt, ThreadMate(pitch=-0.002), "right-hand"),
        (lambda: nut_and_bolt(on=0.4), ThreadMate(), "would not hold a pull"),
        (key_and_lock, StraightMate(), "set task.mate.type=bayonet."),
        (key_and_lock, ThreadMate(), "set task.mate.type=bayonet."),
        (lambda: key_and_lock(slot_bottom=-10), BayonetMate(), "foot of a slot"),
        (peg_and_block, ThreadMate(), "set task.mate.type=straight, with no pitch."),
        (peg_and_block, BayonetMate(), "set task.mate.type=straight"),
    ],
)
def test_a_wrong_mate_is_refused_with_the_right_one(tmp_path, parts, mate, cure):
    with pytest.raises(ConfigError, match=re.escape(cure)):
        loaded(tmp_path, *parts(), mate=mate)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"type": "bayonet", "pitch": 0.002}, "is for a thread"),
        ({"type": "thread", "pitch": 1.25}, "in metres.*For 1.25 mm, write 0.00125"),
    ],
)
def test_a_bad_pitch_is_refused(settings, cause):
    with pytest.raises(BadKeyError, match=cause):
        MateSettings(**settings)


def test_a_parts_file_states_its_mate(tmp_path, caplog, capsys):
    source = save(tmp_path, *key_and_lock())
    file = tmp_path / "assembly.yaml"
    file.write_text("mate: bayonet")
    assert mate_of(source, given=MateSettings(type="thread")) == BayonetMate()
    assert "That is used, and not the thread" in caplog.text
    inspect([str(tmp_path)])
    assert "a bayonet that locks 90 deg clockwise" in capsys.readouterr().out

    file.write_text("mate: {type: thread, pitch: 0.002}")
    with pytest.raises(ConfigError, match=r"assembly\.yaml.*set `mate: bayonet`"):
        load(source)
    file.write_text("mate: screw")
    with pytest.raises(FileError, match=r"mate\.type"):
        load(source)


def test_the_cure_that_a_parts_file_is_given_works_as_it_is_spelt(tmp_path):
    source = save(tmp_path, *nut_and_bolt())
    file = tmp_path / "assembly.yaml"
    file.write_text("mate: straight")
    with pytest.raises(ConfigError) as refusal:
        load(source)
    file.write_text(str(refusal.value).split("`")[1])
    assert load(source).route.pitch == 0.002


def test_a_pitch_alone_means_a_thread_and_a_bare_word_is_told_its_key():
    assert mate_of(Source("nut_and_bolt"), given=MateSettings(pitch=0.00175)).pitch == 0.00175
    with pytest.raises(ConfigError, match=r"Write task\.mate\.type=thread"):
        check(compose(["task=assembly", "task.mate=thread"]))


def test_a_nuts_own_tolerances_are_usual_and_a_depth_that_frees_it_is_warned_of(caplog):
    nut = load(Source("nut_and_bolt"))
    assert seat_summary.entries([nut]) == {}
    assert "loose" not in caplog.text
    lax = nut.with_settings(replace(nut.settings, tolerances=Tolerances(depth=0.004)))
    assert seat_summary.entries([lax]) == {"tolerance_above": 0.004, "tolerance_below": 0.004}
    assert "a loose one counts as seated" in caplog.text


def test_inspect_names_its_own_flags():
    with pytest.raises(ConfigError, match=r"set --mate thread --pitch 0\.00175"):
        inspect(["nut_and_bolt", "--mate", "straight"])


@pytest.mark.parametrize("outwards", [False, True])
@pytest.mark.parametrize("name", ["nut_and_bolt", "bayonet"])
def test_a_stroke_lies_within_the_wrists_range(name, outwards):
    assembly = load(Source(name))
    turn, grasp_yaw = strokes.plan_strokes(assembly, outwards)
    low, high = strokes.HAND_YAWS
    first = turn.start_yaw + grasp_yaw
    assert low <= first <= high
    assert first + turn.way * turn.first_stroke == pytest.approx(high if outwards else low)
    assert math.remainder(grasp_yaw - assembly.grasp.yaw, math.pi) == pytest.approx(0, abs=1e-9)


def test_a_nut_that_the_open_hand_cannot_pass_is_refused(tmp_path):
    nut, bolt = nut_and_bolt()
    wings = box(30, 4, 0, 8, (24, 0)) + box(30, 4, 0, 8, (-24, 0))
    with pytest.raises(ConfigError, match="must open to 84 mm"):
        strokes.plan_strokes(loaded(tmp_path, nut + wings, bolt, mate=ThreadMate()), False)


@pytest.mark.dataset
def test_a_nut_that_is_barely_an_obstruction_is_refused_as_straight():
    folder = Path(os.environ["TENONLAB_ASSETS"]).resolve().parent / "nist" / "nut_m8_loose"
    if not folder.is_dir():
        pytest.skip("needs nist/ beside TENONLAB_ASSETS")
    with pytest.raises(ConfigError, match=r"type=thread task\.mate\.pitch=0\.00125"):
        load(find(str(folder))[0])
