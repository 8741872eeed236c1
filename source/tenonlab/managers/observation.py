"""Observations: groups of terms, each group one tensor of shape (num_envs, size)."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.managers.observation_cfg import NoiseCfg, ObservationGroupCfg, ObservationTermCfg
from tenonlab.managers.term import MakeWatch, Manager, Watch
from tenonlab.math.masks import assign, rows
from tenonlab.math.random import column_keys

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


class ObservationGroup(Manager[ObservationTermCfg]):
    """The terms' values are joined first, so that noise, clip, scale and history each cost one operation a group.

    A term may be called twice in a step, for the final observation, so a call must not advance its state.
    """

    def __init__(self, env: ManagerBasedRLEnv, cfg: ObservationGroupCfg, key: str) -> None:
        super().__init__(env, cfg.terms, f"{key}.terms")
        self.cfg = cfg
        self._watch: Watch | None = None
        self.sizes = {name: term.probe(ndim=2).shape[1] for name, term in self.terms.items()}
        """The size of one frame of each term."""
        self.history = {
            name: term.cfg.history_length or cfg.history_length for name, term in self.terms.items()
        }
        self.size = sum(self.sizes[name] * self.history[name] for name in self.terms)
        self._depth = max(
            self.history[name] + term.cfg.delay[1] for name, term in self.terms.items()
        )
        with env.state.scope(key):
            self.value = env.state.zeros("value", self.size)
            if self._depth > 1:
                self._frames = env.state.zeros("frames", self._depth, sum(self.sizes.values()))
                self._fresh = env.state.zeros("fresh", dtype=torch.bool)
                self._picks = env.state.zeros("picks", self.size, dtype=torch.long)
                self._lay_out_history()
        self._configure()

    def watch_with(self, make_watch: MakeWatch) -> None:
        """Have the terms' raw values looked at, since a clip would hide infinity."""
        self._watch = make_watch({term.key: self.sizes[name] for name, term in self.terms.items()})

    def peek(self, watched: Tensor | None = None) -> Tensor:
        """The observation of the present state, leaving the history as it is. The watch sees the `watched` envs."""
        raw = self._raw()
        if self._watch is not None and watched is not None:
            self._watch(raw, watched)
        return self._stack(self._process(raw))[0]

    def advance(self, mask: Tensor | None = None) -> None:
        """Observe the present state into `value`, for all envs or for some. An env with a bad value keeps its last."""
        raw = self._raw()
        if self._watch is not None and (bad := self._watch(raw, mask)) is not None:
            mask = ~bad if mask is None else mask & ~bad
        value, frames = self._stack(self._process(raw))
        self._write(self.value, value, mask)
        if self._depth > 1:
            self._write(self._frames, frames, mask)
            self._write(self._fresh, torch.zeros_like(self._fresh), mask)

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        if self._depth == 1:
            return
        self._fresh.logical_or_(mask)
        if any(term.cfg.delay[1] for term in self.terms.values()):
            lags = []
            for term in self.terms.values():
                self._env.rng.enter(f"{term.key}:delay")
                lags.append(self._env.rng.integers(*term.cfg.delay))
            lag = torch.stack(lags, dim=1)[:, self._term_of_column]
            assign(self._picks, mask, self._undelayed_picks - lag * self._frames.shape[2])

    @staticmethod
    def _write(target: Tensor, value: Tensor, mask: Tensor | None) -> None:
        if mask is None:
            target.copy_(value)
        else:
            assign(target, mask, value)

    def _raw(self) -> Tensor:
        return torch.cat([term() for term in self.terms.values()], dim=1).float()

    def _process(self, frame: Tensor) -> Tensor:
        if self._noisy:
            unit = self._env.rng.unit(self._noise_keys)
            frame.add_(self._noise_offset).addcmul_(self._noise_width, unit)
            if self._gaussian:
                frame.addcmul_(self._noise_std, torch.special.ndtri(unit))
        if self._clipped:
            frame.clamp_(self._low, self._high)
        return frame.mul_(self._scale) if self._scaled else frame

    def _stack(self, frame: Tensor) -> tuple[Tensor, Tensor]:
        """The output and the frames, with `frame` as the newest. It fills the whole past of a new episode."""
        if self._depth == 1:
            return frame, frame
        newest = frame.unsqueeze(1)
        past = self._frames[:, 1:]
        frames = torch.cat([torch.where(rows(self._fresh, past), newest, past), newest], dim=1)
        return frames.flatten(1).gather(1, self._picks), frames

    def _lay_out_history(self) -> None:
        """Where each output column lies in the flattened frames: term by term, and oldest first within a term."""
        cells = torch.arange(self._frames[0].numel(), device=self._env.device).view(self._depth, -1)
        blocks = cells.split(list(self.sizes.values()), dim=1)
        picks = [
            block[-length:].flatten()
            for block, length in zip(blocks, self.history.values(), strict=True)
        ]
        self._undelayed_picks = torch.cat(picks)
        self._term_of_column = torch.cat(
            [torch.full_like(pick, index) for index, pick in enumerate(picks)]
        )
        self._picks[:] = self._undelayed_picks

    def _configure(self) -> None:
        for name, term in self.terms.items():
            if isinstance(term.cfg.scale, list) and len(term.cfg.scale) != self.sizes[name]:
                raise BadKeyError(
                    f"{term.key}.scale",
                    f"the term has {self.sizes[name]} values. Give as many, or one.",
                )
            length = term.cfg.history_length or self.cfg.history_length
            if length != self.history[name] or length + term.cfg.delay[1] > self._depth:
                raise BadKeyError(
                    term.key,
                    "history and delay cannot grow once the env is built. Build a new env.",
                )
        cfgs = [term.cfg for term in self.terms.values()]
        self._noisy = self.cfg.enable_corruption and any(cfg.noise for cfg in cfgs)
        self._gaussian = any(cfg.noise and cfg.noise.type == "gaussian" for cfg in cfgs)
        self._clipped = any(cfg.clip for cfg in cfgs)
        self._scaled = any(cfg.scale != 1.0 for cfg in cfgs)
        quiet, device = NoiseCfg(), self._env.device
        self._noise_offset = self._columns(
            lambda cfg: (cfg.noise or quiet).n_min + (cfg.noise or quiet).mean
        )
        self._noise_width = self._columns(
            lambda cfg: (cfg.noise or quiet).n_max - (cfg.noise or quiet).n_min
        )
        self._noise_std = self._columns(lambda cfg: (cfg.noise or quiet).std)
        self._noise_keys = torch.cat(
            [column_keys(t.key, self.sizes[name], device) for name, t in self.terms.items()]
        )
        self._low = self._columns(lambda cfg: cfg.clip[0] if cfg.clip else -math.inf)
        self._high = self._columns(lambda cfg: cfg.clip[1] if cfg.clip else math.inf)
        self._scale = self._columns(lambda cfg: cfg.scale)

    def _columns(self, setting: Callable[[ObservationTermCfg], float | list[float]]) -> Tensor:
        """A setting of each term, repeated over the term's columns of a frame."""
        parts = [
            torch.tensor(setting(term.cfg)).expand(self.sizes[name])
            for name, term in self.terms.items()
        ]
        return torch.cat(parts).to(self._env.device, torch.float32)


class ObservationManager:
    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, ObservationGroupCfg], key: str
    ) -> None:
        self.groups = {
            name: ObservationGroup(env, cfg, f"{key}.{name}") for name, cfg in cfgs.items()
        }

    @property
    def active_terms(self) -> dict[str, list[str]]:
        return {name: group.active_terms for name, group in self.groups.items()}

    def latest(self) -> dict[str, Tensor]:
        """Fresh copies of the last observations."""
        return {name: group.value.clone() for name, group in self.groups.items()}

    def watch_with(self, make_watch: MakeWatch) -> None:
        for group in self.groups.values():
            group.watch_with(make_watch)

    def peek(self, watched: Tensor | None = None) -> dict[str, Tensor]:
        return {name: group.peek(watched) for name, group in self.groups.items()}

    def hold(self, observations: dict[str, Tensor], mask: Tensor) -> None:
        """Give these envs' rows their last observations back."""
        for name, group in self.groups.items():
            assign(observations[name], mask, group.value)

    def advance(self, mask: Tensor | None = None) -> None:
        for group in self.groups.values():
            group.advance(mask)

    def reset(self, mask: Tensor) -> None:
        for group in self.groups.values():
            group.reset(mask)
