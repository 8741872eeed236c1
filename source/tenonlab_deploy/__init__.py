"""Runs an exported skill on a robot. It needs NumPy and ONNX Runtime, and no other part of ours.

docs/skill.md is the reference of `Skill`.
"""

from tenonlab_deploy.driver import SetupError
from tenonlab_deploy.skill import Skill, Step

__all__ = ["SetupError", "Skill", "Step"]
