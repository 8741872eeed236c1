"""`Term`, which builds and calls any MDP term, and `Manager`, the base of all managers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import CallCfg, blame, parse
from tenonlab.managers.declarations import SELECTORS, check_selectors
from tenonlab.sim.selection import SceneEntityCfg

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

Cfg = TypeVar("Cfg", bound=CallCfg)
_MOST_COLOURS = 4  # RGBA
_MASK_IS = "A term is given a boolean mask of shape (num_envs,), and no list of ids."


class Term(Generic[Cfg]):
    """A function or a class that a config names, bound to its env and its parameters.

    A function is called as `f(env, **params)`. A class is built once as `C(env, **params)` and
    called as `c(env)`; it allocates from `env.state`, and may have `reset(mask)`. Events and
    curricula get a mask after `env`.

    Attributes:
        key: The term's place in the config. It names the term's state and keys its random draws.
        target: The function or the class.
        params: Its arguments, with their selections resolved.
        instance: The object of a class term, and None for a function.
        call: The function with its parameters, or the instance.
    """

    def __init__(self, env: ManagerBasedRLEnv, cfg: Cfg, key: str) -> None:
        self.cfg = cfg
        self.key = key
        self._env = env
        target, params = cfg.bind(key)
        if "env_ids" not in params and _takes_env_ids(target):
            warn_once(f"{key}: {cfg.func} calls its argument `env_ids`. {_MASK_IS}")
        for name, value in params.items():
            if isinstance(value, SceneEntityCfg):
                check_selectors(target, value, f"{key}.params.{name}")
                any_element = "geom" in SELECTORS.get(target, ())
                with blame(f"{key}.params.{name}"):
                    params[name] = value.resolved(env.scene, any_element)

        self.target = target
        self.params = params
        self.instance: Any = None
        self.call: Callable[..., Any] = partial(target, **params)
        if isinstance(target, type):
            with blame(key), env.state.scope(key):
                env.rng.enter(f"{key}:build")
                self.instance = target(env, **params)
                env.state.note_holder(self.instance)
            self.call = self.instance
        self.call_reset: Callable[[Tensor], None] | None = getattr(self.instance, "reset", None)

    def __call__(self, *mask: Tensor) -> Any:
        self._env.rng.enter(self.key)
        return self.call(self._env, *mask)

    def reset(self, mask: Tensor) -> None:
        """Call the term's own `reset`, if it has one."""
        if self.call_reset is not None:
            self._env.rng.enter(f"{self.key}:reset")
            self.call_reset(mask)

    def probe(self, ndim: int | None, or_image: bool = False) -> Tensor:
        """Call the term once, and check that it gives each env a value (ndim 1) or a row (2).

        With None, it may give each env a tensor of any shape. With `or_image`, it may also give
        each an image of shape (channels, height, width).
        """
        with blame(self.key):
            value = self()
        if not isinstance(value, Tensor):
            raise self._wrong_result(f"a {type(value).__name__}", ndim)
        is_image = or_image and value.ndim == 4
        is_allowed = is_image or ndim in (None, value.ndim)
        if not is_allowed or value.shape[:1] != (self._env.num_envs,):
            raise self._wrong_result(f"shape {tuple(value.shape)}", ndim, or_image)
        if is_image and value.shape[3] <= _MOST_COLOURS < value.shape[1]:
            raise BadKeyError(
                self.key,
                f"{self.cfg.func} returned shape {tuple(value.shape)}, which seems to have its "
                "channels last. Put them first, with `.permute(0, 3, 1, 2)`.",
            )
        if value.device != self._env.device:
            raise BadKeyError(
                self.key, f"{self.cfg.func} returned a tensor on {value.device}. Use env.device."
            )
        return value

    def probe_with_empty_mask(self) -> None:
        """Call an event or a curriculum for no env, so that a mistake shows as the env is built."""
        nobody = torch.zeros(self._env.num_envs, dtype=torch.bool, device=self._env.device)
        try:
            with blame(self.key):
                self(nobody)
        except (AttributeError, IndexError, RuntimeError, TypeError) as error:
            error.add_note(
                f"This was a trial call of {self.key}, for no env. {_MASK_IS} `assign` and an "
                "entity's `write_*` take values for all envs, and then the mask."
            )
            raise

    def _wrong_result(self, got: str, ndim: int | None, or_image: bool = False) -> BadKeyError:
        wanted = "(num_envs,)" if ndim == 1 else "(num_envs, size)"
        wanted += ", or (num_envs, channels, height, width)" * or_image
        problem = f"{self.cfg.func} returned {got}. It must return a tensor of shape {wanted}."
        return BadKeyError(self.key, problem)


def _takes_env_ids(target: Callable[..., Any]) -> bool:
    """Whether it was written for Isaac Lab, where `len(env_ids)` counts the chosen envs."""
    functions: list[object] = [target]
    if isinstance(target, type):
        functions = [getattr(target, name, None) for name in ("__call__", "reset")]
    return any(
        inspect.isfunction(function) and "env_ids" in inspect.signature(function).parameters
        for function in functions
    )


class Manager(Generic[Cfg]):
    """Named terms of one kind, in the config's order."""

    def __init__(self, env: ManagerBasedRLEnv, cfgs: Mapping[str, Cfg], key: str) -> None:
        self._env = env
        self.key = key
        self.revision = 0
        """Goes up with each `set_term_cfg`."""
        self.terms = {name: Term(env, cfg, f"{key}.{name}") for name, cfg in cfgs.items()}

    @property
    def active_terms(self) -> list[str]:
        """The names of the terms."""
        return list(self.terms)

    def get_term(self, name: str) -> Any:
        """The instance of a class term."""
        return self._term(name).instance

    def get_term_cfg(self, name: str) -> Cfg:
        """A copy of a term's config, to change and hand to `set_term_cfg`."""
        return deepcopy(self._term(name).cfg)

    def set_term_cfg(self, name: str, cfg: Cfg) -> None:
        """Change a term's config, as a curriculum does.

        Args:
            name: The term.
            cfg: Its new config. New `params` build the term again around its state, and a new
                `func` builds it afresh.

        Raises:
            ConfigError: The new config is not valid. The term is then left as it was.
        """
        old_term = self._term(name)
        old_cfg = old_term.cfg
        data = asdict(cfg) | {"params": deepcopy(cfg.params)}
        new_cfg = parse(type(old_cfg), data, old_term.key)

        self.revision += 1
        same_func = new_cfg.func == old_cfg.func
        if same_func and new_cfg.params == old_cfg.params:
            old_term.cfg = new_cfg
        else:
            keeping_state = self._env.state.inheriting() if same_func else nullcontext()
            with self._env.building(), keeping_state:
                self.terms[name] = Term(self._env, new_cfg, old_term.key)
        try:
            self._configure()
        except ConfigError:
            self.terms[name] = old_term
            old_term.cfg = old_cfg
            self._configure()
            raise

    def reset(self, mask: Tensor) -> None:
        """The envs of `mask`, booleans of shape (num_envs,), begin a new episode."""
        for term in self.terms.values():
            term.reset(mask)

    def _configure(self) -> None:
        """Work out again whatever the manager derives from its terms' configs."""

    def _term(self, name: str) -> Term[Cfg]:
        if name not in self.terms:
            raise ConfigError(f"{self.key} has no term '{name}'. {suggest(name, self.terms)}")
        return self.terms[name]

    def _row(self, name: str) -> int:
        self._term(name)  # Refuses an unknown name.
        return self.active_terms.index(name)
