"""Finding an OpenGL that works, with or without a display.

MuJoCo chooses one from MUJOCO_GL when it is imported, which is long before anyone asks for a
picture. So its backends are imported here by name instead.
"""

import os
import subprocess
import sys
from functools import cache
from importlib import import_module
from typing import Protocol

from tenonlab.base.errors import TenonError

_ADVICE = {
    "linux": (
        "Install Mesa's software renderer: `apt install libosmesa6` (Debian, Ubuntu), "
        "`dnf install mesa-libOSMesa` (Fedora, RHEL) or `conda install mesalib`. "
        "With an NVIDIA GPU, `apt install libegl1`."
    ),
    "darwin": (
        "macOS has OpenGL built in, but gives it only to a user who is logged in at the desktop. "
        "Log in there."
    ),
    "win32": (
        "Install the graphics card's driver. "
        "Without a card, put Mesa's opengl32.dll beside python.exe."
    ),
}
_TRIAL = """
import mujoco, mujoco.{} as backend
context = backend.GLContext(16, 16)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 100).free()
"""
_TRIAL_TIMEOUT = 120  # s


class GLContext(Protocol):
    """What the contexts of MuJoCo's OpenGL backends have in common."""

    def make_current(self) -> None: ...

    def free(self) -> None: ...


def open_context(width: int, height: int) -> GLContext:
    """A current context for pictures of up to this size in pixels. The caller frees it."""
    backend = import_module(f"mujoco.{find_backend()}")
    context = backend.GLContext(width, height)
    context.make_current()
    return context


@cache
def find_backend() -> str:
    """The name of the first of MuJoCo's OpenGL backends that works here."""
    candidates = _candidates()
    for name in candidates:
        if _works(name):
            return name

    tried = ", ".join(candidates) or "none"
    advice = _ADVICE.get(sys.platform, _ADVICE["linux"])
    if os.environ.get("MUJOCO_GL"):
        advice += " Or unset MUJOCO_GL, which names the one to use."
    raise TenonError(
        f"A video needs OpenGL, and none works here (tried: {tried}). "
        f"{advice} viewer=web needs no OpenGL on this machine."
    )


def _candidates() -> list[str]:
    asked = os.environ.get("MUJOCO_GL", "").strip().lower()
    if asked in ("disable", "disabled", "off", "false", "0"):
        return []
    if asked in ("glx", "wgl"):
        return ["glfw"]
    if asked in ("egl", "osmesa", "cgl", "glfw"):
        return [asked]

    if sys.platform == "darwin":
        return ["cgl", "glfw"]
    if sys.platform == "win32":
        return ["glfw"]
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return ["glfw", "egl", "osmesa"]
    return ["egl", "osmesa"]


def _works(name: str) -> bool:
    """Try a backend in another process.

    A failure may be a crash, and PyOpenGL stays bound to the first backend that it is given.
    """
    command = [sys.executable, "-P", "-c", _TRIAL.format(name)]
    try:
        trial = subprocess.run(command, capture_output=True, timeout=_TRIAL_TIMEOUT)
    except subprocess.TimeoutExpired:
        return False
    return trial.returncode == 0
