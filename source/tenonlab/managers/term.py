"""One shape of term, and what all managers share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.schema import CallCfg, blame, parse
from tenonlab.sim.selection import SceneEntityCfg

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

Cfg = TypeVar("Cfg", bound=CallCfg)

Watch = Callable[[Tensor, Tensor | None], Tensor | None]
"""Looks at the terms' values, side by side, in all envs or in some. Returns the envs with a bad one, or None."""
MakeWatch = Callable[[Mapping[str, int]], Watch | None]
"""Makes a watch from the terms' keys and sizes."""


class Term(Generic[Cfg]):
    """A function `f(env, **params)`, or a class built once as `C(env, **params)` and called as `c(env)`.

    Events and curricula get a mask after `env`. A class may have `reset(mask)`, and allocates from `env.state`.
    """

    def __init__(self, env: ManagerBasedRLEnv, cfg: Cfg, key: str) -> None:
        self.cfg, self.key, self._env = cfg, key, env
        target, params = cfg.bind(key)
        for name, value in params.items():
            if isinstance(value, SceneEntityCfg):
                with blame(f"{key}.params.{name}"):
                    params[name] = value.resolved(env.scene)
        self.instance: Any = None
        self.call: Callable[..., Any] = partial(target, **params)
        if isinstance(target, type):
            with blame(key), env.state.scope(key):
                env.rng.enter(f"{key}:build")
                self.call = self.instance = target(env, **params)
        self._reset = getattr(self.instance, "reset", None)

    def __call__(self, *mask: Tensor) -> Any:
        self._env.rng.enter(self.key)
        return self.call(self._env, *mask)

    def reset(self, mask: Tensor) -> None:
        if self._reset is not None:
            self._env.rng.enter(f"{self.key}:reset")
            self._reset(mask)

    def probe(self, ndim: int) -> Tensor:
        """Call the term once, and check that it gives a row (ndim 2) or a value (ndim 1) for each env."""
        with blame(self.key):
            value = self()
        if not isinstance(value, Tensor) or value.ndim != ndim or len(value) != self._env.num_envs:
            got = (
                f"shape {tuple(value.shape)}"
                if isinstance(value, Tensor)
                else f"a {type(value).__name__}"
            )
            wanted = "(num_envs,)" if ndim == 1 else "(num_envs, size)"
            raise BadKeyError(
                self.key,
                f"{self.cfg.func} returned {got}. It must return a tensor of shape {wanted}.",
            )
        if value.device != self._env.device:
            raise BadKeyError(
                self.key, f"{self.cfg.func} returned a tensor on {value.device}. Use env.device."
            )
        return value


class Manager(Generic[Cfg]):
    """Named terms of one kind, in the config's order."""

    def __init__(self, env: ManagerBasedRLEnv, cfgs: Mapping[str, Cfg], key: str) -> None:
        self._env, self.key = env, key
        self.terms = {name: Term(env, cfg, f"{key}.{name}") for name, cfg in cfgs.items()}

    @property
    def active_terms(self) -> list[str]:
        return list(self.terms)

    def get_term(self, name: str) -> Any:
        """The instance of a class term."""
        return self._term(name).instance

    def get_term_cfg(self, name: str) -> Cfg:
        """A copy of a term's config, to change and hand to `set_term_cfg`."""
        return deepcopy(self._term(name).cfg)

    def set_term_cfg(self, name: str, cfg: Cfg) -> None:
        """Change a term's config. New `params` build the term again around its state, and a new `func` afresh."""
        term = self._term(name)
        old, cfg = (
            term.cfg,
            parse(type(term.cfg), asdict(cfg) | {"params": deepcopy(cfg.params)}, term.key),
        )
        if (cfg.func, cfg.params) == (old.func, old.params):
            term.cfg = cfg
        else:
            with (
                self._env.building(),
                self._env.state.inheriting() if cfg.func == old.func else nullcontext(),
            ):
                self.terms[name] = Term(self._env, cfg, term.key)
        try:
            self._configure()
        except ConfigError:
            self.terms[name], term.cfg = term, old
            self._configure()
            raise

    def reset(self, mask: Tensor) -> None:
        for term in self.terms.values():
            term.reset(mask)

    def _configure(self) -> None:
        """Work out again whatever the manager derives from its terms' configs."""

    def _term(self, name: str) -> Term[Cfg]:
        if name not in self.terms:
            raise ConfigError(f"{self.key} has no term '{name}'. {suggest(name, self.terms)}")
        return self.terms[name]

    def _row(self, name: str) -> int:
        self._term(name)
        return self.active_terms.index(name)
