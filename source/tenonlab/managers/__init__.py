"""The managers: each runs one kind of term. Terms import their base classes from here."""

from tenonlab.managers.action import ActionTerm
from tenonlab.managers.command import CommandTerm
from tenonlab.sim.selection import SceneEntityCfg

__all__ = ["ActionTerm", "CommandTerm", "SceneEntityCfg"]
