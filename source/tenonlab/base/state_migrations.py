"""Bringing the tensors that a released version saved up to date. Current ones stay as they are."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from mujoco import MjModel
    from torch import Tensor

T = TypeVar("T")

_MESH = 7  # MuJoCo's type of geom, whose module this layer does not import
_COMPONENTS = "task.scene.components"

# In release 2c07e26, the assembly's `parts` was also its sensor model and its pose estimator.
_MOVED_STATE = {
    f"{_COMPONENTS}.parts/goal_pos": f"{_COMPONENTS}.sensor_model/goal_pos",
    f"{_COMPONENTS}.parts/goal_quat": f"{_COMPONENTS}.sensor_model/goal_quat",
    f"{_COMPONENTS}.parts/goal_axes": f"{_COMPONENTS}.sensor_model/goal_axes",
    f"{_COMPONENTS}.parts/seen_offset": f"{_COMPONENTS}.pose_estimator/offset",
    f"{_COMPONENTS}.parts/seen_tilt": f"{_COMPONENTS}.pose_estimator/tilt",
    f"{_COMPONENTS}.parts/seen_shift": f"{_COMPONENTS}.pose_estimator/shift",
    f"{_COMPONENTS}.parts/wrench": f"{_COMPONENTS}.pose_estimator/wrench",
    f"{_COMPONENTS}.touch/usual": f"{_COMPONENTS}.touch/mean_pose",
}


def upgrade_state(tensors: Mapping[str, T]) -> dict[str, T]:
    """The saved tensors of an env under today's names."""
    if f"{_COMPONENTS}.parts/seen_offset" not in tensors:  # `parts` may be a user's own.
        return dict(tensors)
    return {_MOVED_STATE.get(name, name): tensor for name, tensor in tensors.items()}


def unsaved_sim_fields(
    saved: Mapping[str, "Tensor"],
    live: Mapping[str, "Tensor"],
    draws: Iterable[str],
    has_pairs: bool,
) -> set[str]:
    """The backend's tensors that an old state cannot restore, and that keep their present values.

    Args:
        saved: What the backend's `state_dict` gave.
        live: The backend's tensors today.
        draws: The names of the randomisers' draws among those.
        has_pairs: Whether the model has a `<pair>`.
    """
    # Release 2c07e26 saved none of these, so they stay as the start-up events drew them.
    unsaved = {"pair_friction", *draws} - saved.keys()
    # Nor did its contact sensor read the bodies that collide by a `<pair>` alone.
    readings = saved.get("sensordata", live["sensordata"])
    if has_pairs and readings.shape != live["sensordata"].shape:
        unsaved.add("sensordata")
    return unsaved & live.keys()


def with_collada_geoms(
    saved: Mapping[str, "Tensor"], live: Mapping[str, "Tensor"], model: "MjModel"
) -> dict[str, "Tensor"]:
    """Saved fields of geoms, with today's values for the geoms that release 2c07e26 lacked.

    It left out each visual mesh of a URDF that was a COLLADA file.
    """
    meshes = [model.mesh(mesh).name.rpartition("/")[2] for mesh in range(model.nmesh)]
    collada = [mesh for mesh, name in enumerate(meshes) if name.startswith("collada")]
    old = [
        geom
        for geom in range(model.ngeom)
        if model.geom_type[geom] != _MESH or model.geom_dataid[geom] not in collada
    ]
    upgraded = dict(saved)
    for name in saved.keys() & live.keys():
        field = name.removeprefix("sim.")
        if field.startswith("geom_") and len(old) < model.ngeom:
            axis = -getattr(model, field).ndim
            if saved[name].shape[axis] == len(old):
                upgraded[name] = live[name].to("cpu", copy=True)
                upgraded[name].movedim(axis, 0)[old] = saved[name].movedim(axis, 0)
    return upgraded
