"""Taring the wrist: what it reads while the tool touches nothing is its bias."""

from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.readings import Readings

CONTACT_FORCE = 2.5  # N from the bias so far: such a reading is a contact, and no noise


class Tare(NamedTuple):
    bias: Tensor
    """(N, 6) N and Nm, in the world frame."""
    samples: Tensor
    """(N, 1): how many readings it is the mean of."""


def start(readings: Readings) -> Tare:
    """The tare of a tool that is at rest and touches nothing."""
    return Tare(bias=readings.wrench, samples=torch.ones_like(readings.wrench[:, :1]))


def advance(last: Tare, readings: Readings, samples: int) -> Tare:
    """Average over the first `samples` readings, or those before the first contact.

    One reading alone would leave its noise in all the later ones.
    """
    error = readings.wrench - last.bias
    is_free = error[:, :3].norm(dim=1, keepdim=True) < CONTACT_FORCE
    counts = is_free & (last.samples < samples)
    taken = torch.where(counts, last.samples + 1, float(samples))
    return Tare(bias=torch.where(counts, last.bias + error / taken, last.bias), samples=taken)


def apply(tare: Tare, readings: Readings) -> Readings:
    """The readings without the bias."""
    return readings._replace(wrench=readings.wrench - tare.bias)
