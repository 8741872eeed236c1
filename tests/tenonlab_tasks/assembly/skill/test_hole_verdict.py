"""The verdict with the hole filter, on made-up beliefs and loads."""

import math

import pytest
import torch

from tenonlab_tasks.assembly.skill import hole_verdict
from tenonlab_tasks.assembly.skill.belief import HYPOTHESES, Belief, Summary
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan

LENGTH = 0.04  # m from the pads to the plug's end
SURE = {(4, -2): 1.0}  # The hand seems 2 mm and -1 mm off, in hypotheses of 0.5 mm.


def says_seated(
    *,
    errors=SURE,
    height=0.0,
    depth=0.015,
    lean=0.0,
    sinking=0.0,
    wedge=0.0,
    play=10.0,
    search=(),
):
    """After a `search` of (pad torque, step along x) on the rim, and a second in the hole."""
    plan = Plan(torch.tensor([[0, 0, LENGTH]]), torch.eye(4)[1:2], torch.tensor([depth]))
    weight = torch.zeros(HYPOTHESES, HYPOTHESES)
    for (x, y), chance in errors.items():
        weight[HYPOTHESES // 2 + x, HYPOTHESES // 2 + y] = chance
    belief = Belief(weight.view(1, -1), None, None, None, None)
    steps = [(depth, -torque / LENGTH, 0.0, shift) for torque, shift in search]
    # A couple that leaves the pads unloaded.
    steps += [(height + sinking * (15 - i), wedge / LENGTH, wedge, 0.0) for i in range(16)]
    state = None
    for z, force, torque, shift in steps:
        estimate = Estimate(
            offset=torch.tensor([[-0.002, 0.001, z + 0.003]]),  # The goal's height is off too.
            tilt=torch.tensor([[math.radians(lean), 0, 0]]),
            shift=torch.tensor([[shift, 0, 0, 0, 0, 0]]),
            wrench=torch.tensor([[force, 0, 0, 0, torque, 0]]),
        )
        summary = Summary(None, None, None, torch.tensor([[z]]))
        state = state or hole_verdict.start(estimate)
        its_play = torch.tensor([math.radians(play)])
        state = hole_verdict.advance(state, estimate, belief, summary, plan, its_play, 1 / 15)
    return state.seated.item()


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"height": -0.005},  # hanging in a through hole
        {"errors": {(4, -2): 0.97, (-12, 12): 0.03}},  # A few hypotheses stray far.
        {"search": [(0.06, 0.001)] * 50},  # The pads held.
        {"search": [(0.2, 0.001), (-0.2, -0.001)] * 20},  # It turned to and fro.
        {"search": [(0.2, 0.001)] * 9, "play": 3.0},  # The hole has straightened it.
    ],
)
def test_what_is_seated_is_called_so(case):
    assert says_seated(**case)


@pytest.mark.parametrize(
    "case",
    [
        {"height": -0.0062},  # too far through, for a moment
        {"height": 0.0025},
        {"height": 0.0012, "depth": 0.0045},  # perhaps on a shallow rim
        {"sinking": 0.001},
        {"lean": 2.5},
        {"errors": {(4, 2): 1.0}},  # on a floor beside the seat
        {"errors": {(x, -2): 1 / 13 for x in range(-2, 11)}},  # somewhere along a channel
        {"search": [(0.2, 0.001)] * 3},  # 3 mm at 40 mm are 4°.
        {"search": [(0.2, 0.001), (0.2, -0.001)] * 2},  # Strokes ratchet it one way.
        {"search": [(0.2, 0.001)], "wedge": -0.2},  # The walls bear against the same turn.
    ],
)
def test_what_may_not_be_seated_is_not(case):
    assert not says_seated(**case)
