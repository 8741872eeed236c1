"""Pictures of a stage, drawn off screen."""

import math

import mujoco
import numpy as np

from tenonlab.sim.view.markers import Marker
from tenonlab.sim.view.opengl import open_context
from tenonlab.sim.view.scenery import SKY
from tenonlab.sim.view.stage import FIELD_OF_VIEW, Stage

_MAX_MARKER_SEGMENTS = 1000
_MARKER_EMISSION = 0.3
_MIN_OPACITY_FOR_SHADOW = 0.3
_SHADOW_REACH = 0.6  # of the camera's distance
_SUN_AZIMUTH = -55  # degrees from the camera's, so that the sun stands behind its shoulder
_NO_SHADOW = mujoco.mjtCatBit.mjCAT_DECOR


class Camera:
    """Draws a stage with MuJoCo's renderer. It holds an OpenGL context until it is closed."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        _configure_renderer(stage)

        sun = math.radians(stage.azimuth + _SUN_AZIMUTH)
        self._sunlight = np.array([0.66 * math.cos(sun), 0.66 * math.sin(sun), -0.75])

        self._eye = mujoco.MjvCamera()
        self._eye.azimuth = stage.azimuth
        self._eye.elevation = -stage.cfg.elevation

        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._options.tendongroup[:] = 0
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False

        self._scene = mujoco.MjvScene(stage.model, stage.model.ngeom + _MAX_MARKER_SEGMENTS)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_FOG] = True
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._scene.flags[mujoco.mjtRndFlag.mjRND_HAZE] = False

        self._gl = open_context(*stage.cfg.size)
        self._context = mujoco.MjrContext(stage.model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def picture(self) -> np.ndarray:
        """The stage as it stands: (height, width, 3) RGB bytes, with the top row first."""
        self._aim()
        self._add_geoms()
        for marker in self._stage.frame.markers:
            self._add_marker(marker)
        return self._render()

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()

    def _aim(self) -> None:
        stage = self._stage
        self._eye.lookat = stage.focus
        self._eye.distance = stage.distance
        # Clipping and the shadows' reach go by the distance, so a peg is drawn as well as a robot.
        stage.model.stat.extent = stage.distance
        self._context.shadowClip = _SHADOW_REACH * stage.distance
        stage.data.light_xdir[:] = self._sunlight
        stage.data.light_xpos[:] = stage.focus - stage.distance * self._sunlight

    def _add_geoms(self) -> None:
        stage = self._stage
        scene = self._scene
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            stage.model, stage.data, self._options, None, self._eye, everything, scene
        )
        for geom in scene.geoms[: scene.ngeom]:
            if geom.rgba[3] < _MIN_OPACITY_FOR_SHADOW:
                geom.category = _NO_SHADOW

    def _add_marker(self, marker: Marker) -> None:
        scene = self._scene
        capsule = mujoco.mjtGeom.mjGEOM_CAPSULE
        rgba = np.array([*marker.color, 1])
        room = scene.maxgeom - scene.ngeom
        for start, end in marker.segments[:room]:
            geom = scene.geoms[scene.ngeom]
            mujoco.mjv_initGeom(geom, capsule, np.zeros(3), start, np.eye(3).ravel(), rgba)
            mujoco.mjv_connector(geom, capsule, self._stage.line_radius, start, end)
            geom.category = _NO_SHADOW
            geom.emission = _MARKER_EMISSION
            scene.ngeom += 1

    def _render(self) -> np.ndarray:
        width, height = self._stage.cfg.size
        viewport = mujoco.MjrRect(0, 0, width, height)
        pixels = np.empty((height, width, 3), np.uint8)
        self._gl.make_current()
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return np.ascontiguousarray(pixels[::-1])  # OpenGL gives the bottom row first.


def _configure_renderer(stage: Stage) -> None:
    """MuJoCo's renderer takes its settings from the model."""
    visual = stage.model.vis
    visual.global_.offwidth, visual.global_.offheight = stage.cfg.size
    visual.global_.fovy = FIELD_OF_VIEW

    stage.model.stat.extent = stage.distance  # The unit of the four distances below.
    visual.map.znear = 0.05
    visual.map.zfar = 12.0
    visual.map.fogstart = 1.5
    visual.map.fogend = 4.5
    visual.rgba.fog = [*SKY, 1.0]

    visual.quality.shadowsize = 2048  # pixels
    visual.quality.offsamples = 4
    visual.quality.numslices = 20
    visual.quality.numstacks = 10
    visual.quality.numquads = 1
