"""Kernels that a backend runs around every substep, and the engine as they see it.

`kernel_hook.KernelHook` is the usual way to write one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    import mujoco
    import warp as wp


class Engine(Protocol):
    """The engine's own arrays for a range of envs, as a `SubstepHook` sees them."""

    @property
    def model(self) -> mujoco.MjModel:
        """The compiled model, for names, sizes and addresses."""

    @property
    def device(self) -> str:
        """The Warp device that holds the arrays."""

    @property
    def num_envs(self) -> int:
        """The number of envs in the whole simulation."""

    @property
    def envs(self) -> range:
        """The envs that these arrays hold: row 0 is env `envs.start`."""

    @property
    def spreads_work(self) -> bool:
        """Whether a kernel should be many short threads, as a GPU needs, and not one an env."""

    def array(self, name: str) -> wp.array:
        """A live view of a field of MuJoCo's model or data.

        Args:
            name: MuJoCo's name for the field, such as `qpos` or `geom_pos`.

        Returns:
            Scalars of shape (len(envs), width), or (1, width) for a model field that all envs
            share. They are float64 on the CPU backend and float32 on the Warp backend.
        """


class SubstepHook(Protocol):
    """Kernels that run before every substep, on the engine's own arrays. Part contact is one.

    The CPU backend divides the envs among its threads. It binds the hook itself to the first
    thread's envs, and a shallow copy of it to those of each further thread. It is quicker if
    every hook has `reads_poses = False`, to say that it needs none of the engine's own poses.
    """

    @property
    def model_fields(self) -> tuple[str, ...]:
        """The model fields that the hook writes. The backend gives each env its own copy."""

    def bind(self, engine: Engine) -> None:
        """Record the kernel launches. It is called again whenever an array has been replaced."""

    def update(self, mask: wp.array | None = None, continued: bool = False) -> None:
        """Launch the kernels.

        Args:
            mask: (len(engine.envs),) booleans, the envs to work on. None means all.
            continued: Whether this substep follows another within one control step.
                Only then may the hook reuse what it found last, since no checkpoint holds that.
        """


@runtime_checkable
class AfterSubstepHook(Protocol):
    """A `SubstepHook` with this method also runs after every substep."""

    def after_substep(self) -> None:
        """Launch kernels on all envs. The state is the new one, and the forces the substep's."""
