"""Taring the wrist: what it reads while the tool touches nothing is its bias."""

from typing import NamedTuple

from torch import Tensor

from tenonlab_tasks.assembly.skill.readings import Readings


class Tare(NamedTuple):
    bias: Tensor
    """(N, 6) N and Nm, in the world frame."""


def start(readings: Readings) -> Tare:
    """The tare of a tool that is at rest and touches nothing."""
    return Tare(bias=readings.wrench)


def apply(tare: Tare, readings: Readings) -> Readings:
    """The readings without the bias."""
    return readings._replace(wrench=readings.wrench - tare.bias)
