"""A stage in a browser, through mjviser. The page and all that it loads come from this process."""

import contextlib
import io
import logging
import math
import socket
from typing import Any

import mujoco
import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import import_extra
from tenonlab.sim.view.stage import FIELD_OF_VIEW, Stage

_UPRIGHT = np.array([1.0, 0.0, 0.0, 0.0])


class WebPage:
    """Serves on `host`, at `port` or the next that is free. Port 0 is any."""

    def __init__(self, host: str, port: int) -> None:
        self._mjviser, viser = import_extra("mjviser", "view"), import_extra("viser", "view")
        _check_address(host, port)
        logging.getLogger("websockets.server").addFilter(_is_no_spare_connection)
        with contextlib.redirect_stdout(io.StringIO()):  # Its banner cannot be turned off.
            self._server = viser.ViserServer(host, port, label="Tenon Lab", verbose=False)
        # Sharing would open a tunnel through an outside host.
        self._server.gui.configure_theme(
            show_share_button=False, show_logo=False, control_width="small"
        )
        self._caption = self._server.gui.add_markdown("")
        self._pause = self._server.gui.add_checkbox("Pause", False)
        self._speed = self._server.gui.add_slider("Speed", 0.1, 2.0, 0.1, 1.0)
        self._scene: Any = None
        self._lines: list[Any] = []
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._server.get_port()}"

    @property
    def speed(self) -> float:
        """The pace that the page asks for, relative to real time. It is 0 in a pause."""
        return 0.0 if self._pause.value else max(0.1, self._speed.value)

    def tell(self, markdown: str) -> None:
        self._caption.content = markdown

    def show(self, stage: Stage) -> None:
        """Every stage must be of the same env. The world moves so that its focus stays where the user orbits."""
        if self._scene is None:
            self._build(stage)
        frame, mocap = stage.frame, stage.model.body_mocapid >= 0
        pos, quat = frame.pos - stage.focus, np.tile(_UPRIGHT, (len(frame.pos), 1))
        for body in range(len(pos)):
            mujoco.mju_mat2Quat(quat[body], frame.mat[body].ravel())
        with self._server.atomic():
            self._scene.update_from_arrays(
                pos[None], frame.mat[None], pos[None, mocap], quat[None, mocap]
            )
            self._scene.fixed_bodies_frame.position = -stage.focus
            for body, glass in self._glass:
                glass.position, glass.wxyz = pos[body], quat[body]
            self._draw_markers(stage)

    def close(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()

    def _build(self, stage: Stage) -> None:
        model, self._glass = stage.model, []
        # mjviser draws everything opaque, so what is to be seen through is taken from it.
        for geom in np.flatnonzero(
            (model.geom_rgba[:, 3] > 0) & (model.geom_rgba[:, 3] < 1) & (model.geom_group < 3)
        ):
            mesh, (*color, opacity) = (
                self._mjviser.conversions.merge_geoms(model, [geom]),
                model.geom_rgba[geom],
            )
            look = {
                "color": tuple(int(255 * c) for c in color),
                "opacity": float(opacity),
                "flat_shading": True,
            }
            glass = self._server.scene.add_mesh_simple(
                f"/glass/{geom}", mesh.vertices, mesh.faces, **look
            )
            self._glass.append((model.geom_bodyid[geom], glass))
            model.geom_rgba[geom, 3] = 0
        self._scene = self._mjviser.ViserMujocoScene(self._server, model, 1)
        camera = self._server.initial_camera
        camera.look_at, camera.position = (0.0, 0.0, 0.0), -1.2 * stage.distance * stage.direction
        camera.fov, camera.near = math.radians(FIELD_OF_VIEW), stage.size / 10

    def _draw_markers(self, stage: Stage) -> None:
        markers = [marker for marker in stage.frame.markers if len(marker.segments)]
        for index, marker in enumerate(markers):
            points, color = (
                (marker.segments - stage.focus).astype(np.float32),
                np.uint8(255 * np.array(marker.color)),
            )
            if index == len(self._lines):
                add = self._server.scene.add_line_segments
                self._lines.append(
                    add(f"/markers/{index}", points, color, thickness=2 * stage.line_radius)
                )
            self._lines[index].points, self._lines[index].colors = points, color
        for index, line in enumerate(self._lines):
            line.visible = index < len(markers)


def _is_no_spare_connection(record: logging.LogRecord) -> bool:
    """Browsers open connections ahead of need and drop the unused, which the server would log with a traceback."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "InvalidMessage")


def _check_address(host: str, port: int) -> None:
    """Viser would wait for ever on an address that is not this machine's."""
    if not 0 <= port < 2**16:
        raise BadKeyError("port", f"must be from 0 to 65535, and is {port}.")
    try:
        socket.create_server(
            (host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except (OSError, TypeError):
        raise BadKeyError(
            "host", f"'{host}' is no address of this machine. Use 127.0.0.1."
        ) from None
