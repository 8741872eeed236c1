"""The visuals of a stage: light, sky, floor, stands, and bodies that can be seen through."""

import math

import mujoco
import numpy as np

from tenonlab.base.names import spread
from tenonlab.base.schema import blame
from tenonlab.sim.ground import GROUND

SKY = (0.93, 0.95, 0.98)  # RGB
SCENERY = "view/"  # The names of all that is only drawn begin so.

_FLOOR_TILE = 0.5  # m
_STAND_TILE = 0.01  # m
_STAND_MARGIN = 3  # tiles
_STAND_HALF_HEIGHT = 0.25  # m
_STAND_DROP = 1e-4  # m, so that the stand's top does not flicker through the body's underside
_GROUND_BRIGHTNESS = 0.6  # Seen from straight above, a lighter one would be all white.
_STAND_BRIGHTNESS = 0.97
_DARK_TILE_BRIGHTNESS = 0.92  # of the light tile's


def add_surroundings(spec: mujoco.MjSpec) -> None:
    """Add one sun, a sky and a tiled floor, in place of whatever a model file brought."""
    _replace_lights(spec)
    _replace_sky(spec)
    _tile_floors(spec)


def add_daylight(spec: mujoco.MjSpec) -> None:
    """What a camera sensor gets of those: the sun, and tiles if the task has a ground."""
    _replace_lights(spec)
    if ground := spec.geom(GROUND):
        _tile(spec, [ground], _GROUND_BRIGHTNESS)


def add_stand(spec: mujoco.MjSpec, body: mujoco.MjsBody, top: np.ndarray, width: float) -> None:
    """Put a block under a body that floats, with centimetre squares for a sense of scale.

    Args:
        spec: The copy of the scene that will be shown.
        body: The body in that copy.
        top: (3,) the middle of the block's top, in the body's frame, m.
        width: How far the body reaches sideways from there, m. The block reaches a little further.
    """
    half_width = _STAND_TILE * math.ceil(width / _STAND_TILE + _STAND_MARGIN)
    block = body.add_geom(
        name=f"{SCENERY}{body.name}_stand",
        type=mujoco.mjtGeom.mjGEOM_BOX,
        contype=0,
        conaffinity=0,
    )
    block.pos = top - [0, 0, _STAND_HALF_HEIGHT + _STAND_DROP]
    block.size = [half_width, half_width, _STAND_HALF_HEIGHT]
    block.mass = 0
    block.material = _add_tiles(spec, block.name, _STAND_TILE, _STAND_BRIGHTNESS)


def set_opacity(model: mujoco.MjModel, opacity: dict[str, float]) -> None:
    """Apply `task.view.opacity`, a table by patterns of bodies' names. Stands stay opaque."""
    body_names = [model.body(body).name for body in range(model.nbody)]
    with blame("task.view.opacity"):
        body_opacity = np.array(spread(opacity, body_names, "body", 1.0))
    geom_opacity = body_opacity[model.geom_bodyid]
    is_scenery = [model.geom(geom).name.startswith(SCENERY) for geom in range(model.ngeom)]
    geom_opacity[is_scenery] = 1.0

    # Other geoms may share a material, so a faded geom takes its colour and leaves it.
    leaves_material = (model.geom_matid >= 0) & (geom_opacity < 1)
    model.geom_rgba[leaves_material] = model.mat_rgba[model.geom_matid[leaves_material]]
    model.geom_matid[leaves_material] = -1
    model.geom_rgba[:, 3] *= geom_opacity


def _replace_lights(spec: mujoco.MjSpec) -> None:
    for light in list(spec.lights):
        spec.delete(light)
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, diffuse=[0.36] * 3, specular=[0.15] * 3
    )
    headlight = spec.visual.headlight
    headlight.active = True
    headlight.ambient = [0.5] * 3
    headlight.diffuse = [0.3] * 3
    headlight.specular = [0.05] * 3


def _replace_sky(spec: mujoco.MjSpec) -> None:
    skybox = mujoco.mjtTexture.mjTEXTURE_SKYBOX
    for texture in list(spec.textures):
        if texture.type == skybox:
            spec.delete(texture)
    sky = spec.add_texture(name=f"{SCENERY}sky", type=skybox, width=8, height=48)
    sky.builtin = mujoco.mjtBuiltin.mjBUILTIN_FLAT
    sky.rgb1 = SKY
    sky.rgb2 = SKY


def _tile_floors(spec: mujoco.MjSpec) -> None:
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    floors = [geom for geom in spec.geoms if geom.type == plane and geom.rgba[3] > 0]
    if not floors:
        floors.append(spec.worldbody.add_geom(type=plane, contype=0, conaffinity=0))
    _tile(spec, floors, brightness=1.0)


def _tile(spec: mujoco.MjSpec, floors: list[mujoco.MjsGeom], brightness: float) -> None:
    material = _add_tiles(spec, f"{SCENERY}floor", _FLOOR_TILE, brightness)
    for floor in floors:
        floor.size = [0, 0, 1]  # Endless.
        floor.material = material
        floor.rgba = [1, 1, 1, 1]
        floor.group = 0


def _add_tiles(spec: mujoco.MjSpec, name: str, side: float, brightness: float) -> str:
    """Add a material of two-tone squares, `side` metres wide, and return its name."""
    texture = spec.add_texture(
        name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=256, height=256
    )
    texture.builtin = mujoco.mjtBuiltin.mjBUILTIN_CHECKER
    texture.rgb1 = brightness * np.array(SKY)
    texture.rgb2 = _DARK_TILE_BRIGHTNESS * brightness * np.array(SKY)
    material = spec.add_material(name=name, texuniform=True, texrepeat=[1 / side] * 2, specular=0.0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    return name
