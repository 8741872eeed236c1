import pytest

from tenonlab import TenonError
from tenonlab.sim.view import opengl


@pytest.fixture
def machine(monkeypatch):
    """Choose a backend on an imagined machine."""

    def choose(platform, working, **variables):
        for name in ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"):
            monkeypatch.setenv(name, variables.get(name, ""))
        with monkeypatch.context() as patch:
            patch.setattr(opengl.sys, "platform", platform)
            patch.setattr(opengl, "_works", working.__contains__)
            return opengl.find_backend.__wrapped__()

    return choose


def test_the_first_backend_that_works_is_chosen_unless_one_is_named(machine):
    every = ["glfw", "egl", "osmesa", "cgl"]
    assert machine("linux", every) == "egl" and machine("linux", every, DISPLAY=":0") == "glfw"
    assert (
        machine("linux", ["osmesa"], DISPLAY=":0")
        == machine("linux", every, MUJOCO_GL="OSMesa")
        == "osmesa"
    )
    assert machine("darwin", every) == "cgl" and machine("win32", every) == "glfw"


@pytest.mark.parametrize(
    ("platform", "cure"), [("linux", "libosmesa6"), ("darwin", "Log in"), ("win32", "opengl32")]
)
def test_without_opengl_each_platform_is_told_its_cure(machine, platform, cure):
    with pytest.raises(TenonError, match=cure):
        machine(platform, [])


def test_a_named_backend_that_fails_is_not_passed_over(machine):
    with pytest.raises(TenonError, match=r"tried: egl\).*unset MUJOCO_GL"):
        machine("linux", ["osmesa"], MUJOCO_GL="egl")


def test_a_trial_can_fail():
    assert not opengl._works("absent")
