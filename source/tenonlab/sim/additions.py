"""A robot file's `sites` and `joints`: what it adds to the bodies of its model."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.sim.model_file import ModelFile

_HIDDEN_GROUP = 4
_SITE_RADIUS = 0.002  # m
# A new joint begins with the file's defaults, which are meant for its own joints.
_NOT_INHERITED = ("pos", "ref", "armature", "damping", "stiffness", "frictionloss")
_JOINT_TYPES = {"hinge": mujoco.mjtJoint.mjJNT_HINGE, "slide": mujoco.mjtJoint.mjJNT_SLIDE}


def add_sites(file: ModelFile) -> None:
    for name, cfg in file.cfg.sites.items():
        key = f"task.scene.entities.{file.name}.sites.{name}"
        if file.spec.site(name) is not None:
            raise BadKeyError(key, f"{file.cfg.model} has a site of that name. Choose another.")
        turn = Rotation.from_euler("xyz", cfg.rpy_degrees, degrees=True)
        site = _body(file, cfg.body, key).add_site(name=name, pos=cfg.pos, group=_HIDDEN_GROUP)
        site.quat = np.roll(turn.as_quat(), 1)
        site.size = [_SITE_RADIUS] * 3


def add_joints(file: ModelFile) -> None:
    for name, cfg in file.cfg.joints.items():
        key = f"task.scene.entities.{file.name}.joints.{name}"
        if file.spec.joint(name) is not None:
            raise BadKeyError(key, f"{file.cfg.model} has a joint of that name. Choose another.")
        if file.cfg.keyframe:
            raise BadKeyError(key, "the keyframe has no place for it. Add it to the model file.")
        body = _body(file, cfg.body, key)
        joint = body.add_joint(name=name, type=_JOINT_TYPES[cfg.type], axis=cfg.axis)
        for attribute in _NOT_INHERITED:
            setattr(joint, attribute, np.zeros_like(getattr(joint, attribute)))
        joint.limited = mujoco.mjtLimited.mjLIMITED_FALSE
        if cfg.range is not None:
            is_in_degrees = cfg.type == "hinge" and file.spec.compiler.degree
            joint.range = np.degrees(cfg.range) if is_in_degrees else cfg.range
            joint.limited = mujoco.mjtLimited.mjLIMITED_TRUE


def _body(file: ModelFile, name: str, key: str) -> mujoco.MjsBody:
    names = [body.name for body in file.spec.bodies[1:]]
    if name not in names:
        problem = f"{file.cfg.model} has no body '{name}'. {suggest(name, names)}"
        raise BadKeyError(f"{key}.body", problem)
    return file.spec.body(name)
