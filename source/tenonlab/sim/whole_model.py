"""The settings of a file that hold for a whole model, and that `MjSpec.attach` therefore loses.

It keeps the rest of `<compiler>`: angles, Euler order, limits, and the inference and bounds of
inertias. `options.py` deals with `<option>`.
"""

import mujoco
import numpy as np

from tenonlab.sim.model_file import ModelFile

_SIZES = ("memory", "nstack", "njmax", "nconmax", "nemax", "nkey", "nuserdata")
_USER_KINDS = ("body", "jnt", "geom", "site", "cam", "tendon", "actuator", "sensor")


def write_into_elements(file: ModelFile) -> None:
    """Apply the compiler's settings to the file's own elements, and so to no other entity's."""
    spec = file.spec
    if spec.compiler.settotalmass > 0:
        _scale_masses(file)
    if _computes_length_ranges(spec):
        for actuator in spec.actuators:
            output = file.alone.actuator_outadr[file.alone.actuator(actuator.name).id]
            actuator.lengthrange = file.alone.actuator_lengthrange[output]
    has_rays = any(sensor.type == mujoco.mjtSensor.mjSENS_RANGEFINDER for sensor in spec.sensors)
    if spec.compiler.discardvisual and has_rays:  # Nothing else can tell that they are there.
        spec.discard_visual()


def adopt_scene_settings(spec: mujoco.MjSpec, scene: mujoco.MjSpec) -> None:
    """Leave `attach` no conflict to print. The scene sizes its own buffers and sets its looks."""
    scene.nuserdata = max(scene.nuserdata, spec.nuserdata)
    for size in (*_SIZES, *(f"nuser_{kind}" for kind in _USER_KINDS)):
        setattr(spec, size, getattr(scene, size))
    spec.option = scene.option
    spec.visual = scene.visual


def _scale_masses(file: ModelFile) -> None:
    """Scale all that a mass or an inertia is computed from."""
    compiler = file.spec.compiler
    unscaled = file.spec.copy()
    unscaled.compiler.settotalmass = -1
    total = file.alone.body_mass.sum()  # First, since it explains a file that does not compile.
    scale = total / max(unscaled.compile().body_mass.sum(), mujoco.mjMINVAL)
    compiler.settotalmass = -1
    compiler.boundmass *= scale
    compiler.boundinertia *= scale
    for body in file.spec.bodies[1:]:
        body.mass *= scale
        body.inertia = scale * np.array(body.inertia)
        body.fullinertia = scale * np.array(body.fullinertia)
    for geom in file.spec.geoms:
        geom.mass *= scale
        geom.density *= scale


def _computes_length_ranges(spec: mujoco.MjSpec) -> bool:
    if spec.compiler.LRopt.mode == mujoco.mjtLRMode.mjLRMODE_ALL:
        return True
    return any(
        actuator.gaintype in (mujoco.mjtGain.mjGAIN_MUSCLE, mujoco.mjtGain.mjGAIN_USER)
        or actuator.biastype in (mujoco.mjtBias.mjBIAS_MUSCLE, mujoco.mjtBias.mjBIAS_USER)
        for actuator in spec.actuators
    )
