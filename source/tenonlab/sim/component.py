"""The base class of sensors, and of any other part of the scene that code makes."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import mujoco
    from torch import Tensor

    from tenonlab.sim.blueprint import Blueprint
    from tenonlab.sim.scene import Scene


class Component:
    """A part of the scene that code makes, such as a sensor.

    A task lists its components under `task.scene.components`, and a term finds one with
    `env.scene.get(name, Class)`. Override the hooks that you need. They come in this order:

        __init__(blueprint, **params)   once, before the model is compiled
        bind(scene)                     once, after it is compiled
        reset(mask), refresh(mask)      when episodes begin; the reset events run between the two
        update(dt)                      whenever the physics has advanced: once or more in a step
        take_readings()                 before any policy acts, a pre-trained inner one included
        end_step(dt)                    once a control step, before terminations and rewards
        refresh(mask)                   after an interval event, such as a push

    How often `update` runs depends on the task's actions. So whatever must advance once a control
    step, such as a filter, a delay or an estimator, belongs in `end_step`.

    The components run in the config's order. After the physics, each runs all its hooks that are
    due before the next one begins. So in any hook, those listed before it are up to date.
    For noise, keep `scene.rng` in `bind`, and draw from it in any hook.
    """

    names_own_keys: ClassVar[bool] = False
    """Whether the errors of `__init__` name the keys to mend, so that its own is not put first."""

    def __init__(self, blueprint: Blueprint) -> None:
        """Add bodies, sites or MuJoCo sensors to `blueprint.spec`, which is yet to be compiled."""

    def bind(self, scene: Scene) -> None:
        """Resolve names in `scene.sim.model`, and allocate tensors from `scene.state`."""

    def reset(self, mask: Tensor) -> None:
        """Forget the old episode. The reset events have not yet placed the new one.

        Args:
            mask: The envs that begin an episode, booleans of shape (num_envs,).
        """

    def refresh(self, mask: Tensor) -> None:
        """Follow envs that were moved without time passing. Their derived fields are current.

        Args:
            mask: The envs that a reset or an event moved, booleans of shape (num_envs,).
        """

    def update(self, dt: float) -> None:
        """The physics has advanced. That may happen many times in a control step.

        Args:
            dt: The simulated time since the last call, in s.
        """

    def take_readings(self) -> None:
        """A control step has ended, of the task's policy or of a pre-trained one within it."""

    def end_step(self, dt: float) -> None:
        """A control step has ended. This runs once a step, however its physics was divided.

        Args:
            dt: The duration of a control step, in s.
        """

    def edit_visuals(self, spec: mujoco.MjSpec, index: int) -> None:
        """Change how one env looks in a video or the viewer. Add or remove no body.

        Args:
            spec: A copy of the scene's spec, which is only ever drawn.
            index: The env that it will show.
        """
        self.dress(spec, index)

    def edit_camera_scene(self, spec: mujoco.MjSpec, index: int) -> None:
        """Show cameras what the model lacks, such as a mesh whose contacts a kernel makes.

        Args:
            spec: A copy of the scene's spec, which is only ever drawn. Add geoms to its bodies.
            index: The first of the envs that it will show, which all have one `camera_variant`.
        """

    def camera_variant(self, index: int) -> int:
        """A number that is the same for all envs in which `edit_camera_scene` does the same."""
        return 0

    def dress(self, spec: mujoco.MjSpec, index: int) -> None:
        """The earlier name of `edit_visuals`. A subclass may override either."""
