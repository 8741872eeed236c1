"""The filter, fed the heights that a known error gives."""

import itertools
import math

import numpy as np
import pytest
import torch

from tenonlab.math.rotation import quat_from_yaw, quat_mul
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.cell.height_table import edge_radius, height_table
from tenonlab_tasks.assembly.parts import catalogue
from tenonlab_tasks.assembly.skill import belief, grip_frame, tare
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.height_map import CELL, LEANS, SIDE, HeightMap
from tenonlab_tasks.assembly.skill.plan import Plan
from tenonlab_tasks.assembly.skill.readings import Readings

MODEL = belief.Model()
RADIUS, HOLE, DEPTH = 0.004, 0.0044, 0.015  # m, of the round peg
HERE = torch.zeros(1, dtype=torch.long)


def plan(count=1, yaw=0.0):
    quat = quat_mul(quat_from_yaw(torch.full((count,), yaw)), torch.tensor([0.0, 1.0, 0.0, 0.0]))
    return Plan(torch.tensor([[0, 0, 0.04]] * count), quat, torch.full((count,), DEPTH))


def height_map(table, count=1, is_tight=False):
    zeros = torch.zeros(count, 1)
    part = torch.zeros(count, dtype=torch.long)
    return HeightMap(torch.as_tensor(table), part, *[None] * 5, zeros + is_tight, cant=zeros)


@pytest.fixture(scope="module")
def assembly():
    return load(catalogue.find("round_peg", None)[0])


def estimate(offset, lean=0.0, force=(0, 0, 0), shift_x=0.0):
    offset = torch.as_tensor(np.atleast_2d(offset), dtype=torch.float32)
    tilt, shift, wrench = (torch.zeros(len(offset), size) for size in (3, 6, 6))
    tilt[:, 0] = lean
    shift[:, 0] = shift_x
    wrench[:, :3] = torch.tensor(force)
    return Estimate(offset, tilt, shift, wrench)


def follow(estimates, assembly, is_tight=False):
    count = len(estimates[0].offset)
    known = height_map(height_table(assembly), count, is_tight)
    state = belief.start(estimates[0], MODEL)
    for last, each in itertools.pairwise(estimates):
        each = each._replace(shift=torch.cat([each.offset - last.offset, each.tilt - last.tilt], 1))
        state = belief.advance(state, each, plan(count), known, MODEL)
    return state, belief.summarise(state, estimates[-1], near=0.004)


def on_the_rim(lateral, lean):
    """The peg's true height: its lowest point that is not over the hole bears it."""
    angles = np.linspace(0, 2 * np.pi, 720)
    edge = RADIUS * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    borne = np.linalg.norm(lateral[:, None] + edge, axis=2) > HOLE
    return DEPTH + np.where(borne, -edge[:, 1] * math.sin(lean), -RADIUS).max(axis=1)


def test_the_map_interpolates_in_the_lean_and_repeats_its_edge(assembly):
    known = height_map(height_table(assembly))
    for degrees in (0.0, -2.0, 7.0):
        lean = torch.tensor([[math.radians(degrees)]])
        heights = known.around(torch.tensor([[0.006, 0.0]]), lean, HERE)
        expected = DEPTH + RADIUS * abs(math.sin(lean))
        assert heights.lowest.item() == pytest.approx(expected, abs=3e-5)
        assert heights.barrier.item() == pytest.approx(DEPTH)
    for far in (1.0, math.inf, math.nan):
        assert known.around(torch.tensor([[far, 0.0]]), lean, HERE).lowest.isfinite()
    assert edge_radius(assembly) == pytest.approx(RADIUS, rel=0.35)


def test_a_wobble_on_the_rim_finds_the_hole_and_the_error_of_the_height(assembly):
    rng = np.random.default_rng(0)
    errors = rng.uniform(-0.003, 0.003, (24, 3))
    estimates = []
    for phase in np.arange(90) * 2 * np.pi / 14:
        lateral = np.array([0.003 * np.sin(phase / 3.3), 0.004 * np.sin(phase)])
        lean = -0.1 * np.cos(phase)
        height = on_the_rim(lateral + errors[:, :2], lean) + rng.normal(0, 5e-5, 24)
        offset = np.column_stack([np.tile(lateral, (24, 1)), height - errors[:, 2]])
        estimates.append(estimate(offset, lean, force=(0, 0, 6)))

    state, summary = follow(estimates, assembly)
    miss = np.linalg.norm(summary.hole.numpy() + errors[:, :2], axis=1)
    assert np.median(miss) < 0.0004 and np.linalg.norm(errors[:, :2], axis=1).mean() > 0.002
    assert np.abs(summary.height[:, 0].numpy() - height).max() < 0.0003
    assert state.weight.sum(1).numpy() == pytest.approx(1.0, abs=1e-3)
    assert (state.variance > 0).all()


def test_in_the_open_it_keeps_the_prior(assembly):
    _, summary = follow([estimate([0.001, 0.0, 0.03])] * 10, assembly)
    assert summary.hole.abs().max() < 1e-6
    assert summary.spread[0].numpy() == pytest.approx(MODEL.spread, rel=0.02)


def test_a_tight_plug_that_seems_low_before_it_lands_is_not_taken_to_be_in_the_hole(assembly):
    way = [estimate([0.0, 0.0, DEPTH + above]) for above in np.linspace(0.004, -0.003, 12)]
    _, loose = follow(way, assembly)
    _, tight = follow(way, assembly, is_tight=True)
    assert loose.spread.max() < MODEL.spread / 2
    assert tight.spread[0].numpy() == pytest.approx(MODEL.spread, rel=0.02)


def test_a_plug_that_sinks_is_over_the_hole(assembly):
    way = [estimate([0.002, -0.001, height]) for height in np.linspace(0.02, 0.006, 14)]
    state, summary = follow(way, assembly)
    assert summary.hole[0].numpy() == pytest.approx([0.002, -0.001], abs=0.0003)
    is_open, can_fall, is_trapped = state.chances[0]
    assert is_open > 0.9 and can_fall > 0.7 and is_trapped < 0.05


def test_a_rim_that_is_lower_than_told_corrects_the_height_and_is_no_trap(assembly):
    state, summary = follow([estimate([0, 0, DEPTH - 0.002], force=(0, 0, 6))] * 20, assembly)
    assert summary.height.item() == pytest.approx(DEPTH, abs=2e-4)
    assert state.chances[0, 2] < 0.05


def test_a_plug_that_has_sunk_beside_the_socket_is_trapped():
    heights = torch.zeros(SIDE * SIDE, 2 * len(LEANS) + 1)
    heights[:, -1] = DEPTH
    first = estimate([0, 0, 0.005])
    state = belief.advance(belief.start(first, MODEL), first, plan(), height_map(heights), MODEL)
    assert state.chances[0, 2] > 0.99


def test_a_plug_that_seems_to_be_inside_the_sockets_solid_is_not_trapped():
    heights = torch.full((SIDE * SIDE, 2 * len(LEANS) + 1), DEPTH)
    first = estimate([0, 0, 0.005])
    state = belief.advance(belief.start(first, MODEL), first, plan(), height_map(heights), MODEL)
    assert state.chances[0, 2] < 0.01


@pytest.mark.parametrize(("force_x", "moved"), [(-1.0, 0.0), (-6.0, 0.001), (6.0, 0.0)])
def test_a_hand_that_drags_hard_leaves_the_plug_behind(force_x, moved):
    """A light drag does not, and nor does a hand that backs away from the force."""
    flat = height_map(torch.zeros(SIDE * SIDE, 2 * len(LEANS) + 1))
    dragging = estimate([0, 0, 0], force=(force_x, 0, 6), shift_x=0.0004)
    state = belief.start(dragging, MODEL)
    for _ in range(5):
        state = belief.advance(state, dragging, plan(), flat, MODEL)
    hole = belief.summarise(state, dragging, near=0.004).hole[0]
    assert hole.numpy() == pytest.approx([moved, 0.0], abs=1e-4)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("side", [-1, 1])
def test_the_push_of_a_round_ledge_tells_on_which_side_the_hole_is(axis, side):
    places = (torch.arange(SIDE) - SIDE // 2) * CELL
    radius = torch.hypot(*torch.meshgrid(places, places, indexing="ij")).view(-1, 1)
    lowest, highest = (0.002 * (radius < 0.003 + by) for by in (-CELL, CELL))
    table = torch.cat([lowest.expand(-1, len(LEANS)), highest.expand(-1, len(LEANS) + 1)], dim=1)
    force = [0.0, 0.0, 0.0]
    force[axis] = 6.0 * side
    pushed = estimate([0, 0, 0.001], force=force)
    pushed.shift[:, 1] = 0.001
    no_slip = belief.Model(slip_torque=1.0)
    state = belief.start(pushed, no_slip)
    for _ in range(8):
        state = belief.advance(state, pushed, plan(), height_map(table), no_slip)
    hole = belief.summarise(state, pushed, near=0.004).hole[0]
    assert hole.numpy() == pytest.approx(-0.003 * side * np.eye(2)[axis], abs=0.0006)


def test_the_next_place_is_a_mode_and_not_the_mean():
    first = estimate([0.001, 0, 0.02])
    weight = torch.full((1, belief.HYPOTHESES, belief.HYPOTHESES), 1e-9)
    weight[0, [6, 18], 12] = 0.5  # The hole is at ±3 mm.
    state = belief.start(first, MODEL)._replace(weight=weight.flatten(1))
    summary = belief.summarise(state, first, near=0.004)
    assert summary.hole[0, 0].abs() < 1e-6 and 0.0025 < summary.likeliest_x < 0.003


def test_in_the_grips_frame_the_fingers_close_along_y():
    turned = plan(yaw=0.5)
    closing = torch.tensor([[-math.sin(0.5), math.cos(0.5), 0.0, 0.0, 0.0, 2.0]])
    in_grip = grip_frame.to_grip(closing, turned)
    assert in_grip[0].numpy() == pytest.approx([0, 1, 0, 0, 0, 2], abs=1e-6)
    assert torch.allclose(grip_frame.to_goal(in_grip, turned), closing, atol=1e-6)
    pushed = estimate([0, 0, 0], force=(2, 5, 9))
    assert grip_frame.pad_torque(pushed, turned).item() == pytest.approx(-2 * 0.04)


def test_the_tare_is_the_mean_of_the_first_readings_before_any_contact():
    forces = torch.tensor([[1.0, 1.6, 0.4, 1.4, 1.9], [1.0, 2.0, 9.0, 1.0, 1.0]])
    readings = [Readings(None, None, force[:, None] * torch.eye(6)[2], None) for force in forces.T]
    state = tare.start(readings[0])
    for each in readings[1:]:
        state = tare.advance(state, each, samples=4)
    assert state.bias[:, 2].numpy() == pytest.approx([1.1, 1.5])
