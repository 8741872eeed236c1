"""Pictures of a stage, drawn off screen."""

import math

import mujoco
import numpy as np

from tenonlab.sim.view.opengl import open_context
from tenonlab.sim.view.stage import FIELD_OF_VIEW, SKY, Stage

_MOST_SEGMENTS = 1000
_FAINT = 0.3  # of opacity


class Camera:
    def __init__(self, stage: Stage) -> None:
        self._stage, model = stage, stage.model
        width, height = stage.cfg.size
        visual = model.vis
        visual.global_.offwidth, visual.global_.offheight, visual.global_.fovy = (
            width,
            height,
            FIELD_OF_VIEW,
        )
        visual.map.znear, visual.map.zfar, visual.rgba.fog = 0.05, 12.0, [*SKY, 1.0]
        model.stat.extent, visual.map.fogstart, visual.map.fogend = stage.distance, 1.5, 4.5
        visual.quality.shadowsize, visual.quality.offsamples = 2048, 4
        visual.quality.numslices, visual.quality.numstacks, visual.quality.numquads = 20, 10, 1
        turn = math.radians(stage.azimuth - 55)  # The sun stands behind the camera's shoulder.
        self._sunlight = np.array([0.66 * math.cos(turn), 0.66 * math.sin(turn), -0.75])

        self._options, self._eye = mujoco.MjvOption(), mujoco.MjvCamera()
        self._options.sitegroup[:] = self._options.tendongroup[:] = 0
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False
        self._eye.azimuth, self._eye.elevation = stage.azimuth, -stage.cfg.elevation
        self._scene = mujoco.MjvScene(model, model.ngeom + _MOST_SEGMENTS)
        for flag, on in {"FOG": True, "REFLECTION": False, "HAZE": False}.items():
            self._scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = on
        self._gl = open_context(width, height)
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def picture(self) -> np.ndarray:
        """(height, width, 3) bytes: the stage as it stands."""
        stage, scene, (width, height) = self._stage, self._scene, self._stage.cfg.size
        self._eye.lookat, self._eye.distance = stage.focus, stage.distance
        # Clipping and the shadows' reach go by the distance, so a peg is drawn as well as a robot.
        stage.model.stat.extent, self._context.shadowClip = stage.distance, 0.6 * stage.distance
        stage.data.light_xdir[:], stage.data.light_xpos[:] = (
            self._sunlight,
            stage.focus - stage.distance * self._sunlight,
        )
        mujoco.mjv_updateScene(
            stage.model,
            stage.data,
            self._options,
            None,
            self._eye,
            mujoco.mjtCatBit.mjCAT_ALL,
            scene,
        )
        for geom in scene.geoms[: scene.ngeom]:
            if geom.rgba[3] < _FAINT:
                geom.category = mujoco.mjtCatBit.mjCAT_DECOR  # These cast no shadow.
        for marker in stage.frame.markers:
            for start, end in marker.segments[: scene.maxgeom - scene.ngeom]:
                geom, capsule = scene.geoms[scene.ngeom], mujoco.mjtGeom.mjGEOM_CAPSULE
                mujoco.mjv_initGeom(
                    geom,
                    capsule,
                    np.zeros(3),
                    start,
                    np.eye(3).ravel(),
                    np.array([*marker.color, 1]),
                )
                mujoco.mjv_connector(geom, capsule, stage.line_radius, start, end)
                geom.category, geom.emission = mujoco.mjtCatBit.mjCAT_DECOR, 0.3
                scene.ngeom += 1
        pixels, viewport = (
            np.empty((height, width, 3), np.uint8),
            mujoco.MjrRect(0, 0, width, height),
        )
        self._gl.make_current()
        mujoco.mjr_render(viewport, scene, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return np.ascontiguousarray(pixels[::-1])

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()
