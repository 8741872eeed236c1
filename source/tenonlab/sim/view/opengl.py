"""Finding an OpenGL that works, with or without a display.

MuJoCo chooses one from MUJOCO_GL when it is imported, which is long before anyone asks for a picture. So its
backends are imported here by name instead.
"""

import os
import subprocess
import sys
from functools import cache
from importlib import import_module
from typing import Any

from tenonlab.base.errors import TenonError

_ADVICE = {
    "linux": "Install Mesa's software renderer: `apt install libosmesa6` (Debian, Ubuntu), `dnf install "
    "mesa-libOSMesa` (Fedora, RHEL) or `conda install mesalib`. With an NVIDIA GPU, `apt install libegl1`.",
    "darwin": "macOS has OpenGL built in, but gives it only to a user who is logged in at the desktop. Log in there.",
    "win32": "Install the graphics card's driver. Without a card, put Mesa's opengl32.dll beside python.exe.",
}
_TRIAL = """
import mujoco, mujoco.{} as backend
context = backend.GLContext(16, 16)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 100).free()
"""


def open_context(width: int, height: int) -> Any:
    """A context that is current. The caller frees it."""
    context = import_module(f"mujoco.{find_backend()}").GLContext(width, height)
    context.make_current()
    return context


@cache
def find_backend() -> str:
    """The name of the first of MuJoCo's backends that works here."""
    candidates = _candidates()
    for name in candidates:
        if _works(name):
            return name
    unset = (
        " Or unset MUJOCO_GL, which names the one to use." if os.environ.get("MUJOCO_GL") else ""
    )
    raise TenonError(
        f"A video needs OpenGL, and none works here (tried: {', '.join(candidates) or 'none'}). "
        f"{_ADVICE.get(sys.platform, _ADVICE['linux'])}{unset} viewer=web needs no OpenGL on this machine."
    )


def _candidates() -> list[str]:
    asked = os.environ.get("MUJOCO_GL", "").strip().lower()
    if asked in ("disable", "disabled", "off", "false", "0"):
        return []
    if asked in ("egl", "osmesa", "cgl", "glfw", "glx", "wgl"):
        return ["glfw" if asked in ("glx", "wgl") else asked]
    if sys.platform in ("darwin", "win32"):
        return ["cgl", "glfw"] if sys.platform == "darwin" else ["glfw"]
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return ["glfw", "egl", "osmesa"] if has_display else ["egl", "osmesa"]


def _works(name: str) -> bool:
    """Try it in another process: a failure may be a crash, and PyOpenGL stays bound to the first that it is given."""
    try:
        trial = subprocess.run(
            [sys.executable, "-P", "-c", _TRIAL.format(name)], capture_output=True, timeout=120
        )
    except subprocess.TimeoutExpired:
        return False
    return trial.returncode == 0
