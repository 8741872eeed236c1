"""Observations: groups of terms, each group one tensor with a row or an image for each env."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.managers.observation_cfg import NoiseCfg, ObservationGroupCfg, ObservationTermCfg
from tenonlab.managers.term import Manager, Term
from tenonlab.math.masks import assign, rows
from tenonlab.math.random import column_keys

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv
    from tenonlab.guard.check import ValueCheck


class ObservationGroup(Manager[ObservationTermCfg]):
    """Terms that make one tensor.

    The terms' values of one step, side by side, are a frame. They are joined first, so that noise,
    clip, scale and history each cost one operation a group. Images are flattened for that, which
    joins them, and their history, along the channels.

    A term may be called twice in a step, for the final observation, so a call must not advance
    its state.

    Attributes:
        value: The last observation, shape (num_envs, *shape).
        shape: (size,), or (channels, height, width) for a group of images.
        shapes: That of each term's values.
        sizes: Each term's number of values in one frame.
        history: Each term's number of frames in the observation.
        check: The guard's check, or None. It sees raw values, since a clip would hide infinity.
    """

    def __init__(self, env: ManagerBasedRLEnv, cfg: ObservationGroupCfg, key: str) -> None:
        super().__init__(env, cfg.terms, f"{key}.terms")
        self.cfg = cfg
        self.check: ValueCheck | None = None
        self.shapes = _probe_shapes(self.terms)
        self.sizes = {name: math.prod(shape) for name, shape in self.shapes.items()}
        self.history: dict[str, int] = {}
        self._depth = 1  # The frames to keep, for history and delay together.
        for name, term in self.terms.items():
            self.history[name] = term.cfg.history_length or cfg.history_length
            self._depth = max(self._depth, self.history[name] + term.cfg.delay[1])
        self.size = sum(self.sizes[name] * self.history[name] for name in self.terms)
        _, *picture = next(iter(self.shapes.values()))
        self.shape = (self.size // math.prod(picture), *picture)

        with env.state.scope(key):
            self.value = env.state.zeros("value", *self.shape)
            if self._depth > 1:
                self._frames = env.state.zeros("frames", self._depth, sum(self.sizes.values()))
                self._has_no_past = env.state.zeros("fresh", dtype=torch.bool)
                self._picks = env.state.zeros("picks", self.size, dtype=torch.long)
                self._lay_out_history()
        self._configure()

    @property
    def sizes_by_key(self) -> dict[str, int]:
        """The columns that `check` is shown: each term's size, by its config key."""
        return {term.key: self.sizes[name] for name, term in self.terms.items()}

    def peek(self, checked: Tensor | None = None) -> Tensor:
        """Observe the present state, and leave `value` and the history as they are.

        Args:
            checked: The envs whose values the guard is to check. None means no env.

        Returns:
            The observation, shape (num_envs, *shape).
        """
        frame = self._raw_frame()
        if self.check is not None and checked is not None:
            self.check(frame, checked)
        value, _ = self._stack(self._process(frame))
        return value

    def advance(self, mask: Tensor | None = None) -> None:
        """Observe the present state into `value`. An env with a bad value keeps its last.

        Args:
            mask: The envs to observe, booleans of shape (num_envs,). None means all.
        """
        frame = self._raw_frame()
        if self.check is not None:
            bad = self.check(frame, mask)
            if bad is not None:
                mask = ~bad if mask is None else mask & ~bad
        value, frames = self._stack(self._process(frame))
        _write(self.value, value, mask)
        if self._depth > 1:
            _write(self._frames, frames, mask)
            _write(self._has_no_past, torch.zeros_like(self._has_no_past), mask)

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        if self._depth == 1:
            return
        self._has_no_past.logical_or_(mask)
        if any(term.cfg.delay[1] for term in self.terms.values()):
            self._draw_delays(mask)

    def _raw_frame(self) -> Tensor:
        return torch.cat([term() for term in self.terms.values()], dim=1).flatten(1).float()

    def _process(self, frame: Tensor) -> Tensor:
        """Add noise, clip and scale, in place."""
        if self._noisy:
            unit = self._env.rng.unit(self._noise_keys)
            frame.add_(self._noise_offset).addcmul_(self._noise_width, unit)
            if self._gaussian:
                frame.addcmul_(self._noise_std, torch.special.ndtri(unit))
        if self._clipped:
            frame.clamp_(self._low, self._high)
        if self._scaled:
            frame.mul_(self._scale)
        return frame

    def _stack(self, frame: Tensor) -> tuple[Tensor, Tensor]:
        """The observation and the frames to keep, with `frame` as the newest."""
        if self._depth == 1:
            return self._shaped(frame), frame
        newest = frame.unsqueeze(1)
        past = self._frames[:, 1:]
        # An episode's first frame fills its whole past.
        past = torch.where(rows(self._has_no_past, past), newest, past)
        frames = torch.cat([past, newest], dim=1)
        return self._shaped(frames.flatten(1).gather(1, self._picks)), frames

    def _shaped(self, flat: Tensor) -> Tensor:
        return flat if len(self.shape) == 1 else flat.unflatten(1, self.shape)

    def _lay_out_history(self) -> None:
        """Find where in the flattened frames each column of the observation is picked from.

        The observation goes term by term, and oldest first within a term.
        """
        places = torch.arange(self._frames[0].numel(), device=self._env.device)
        places_by_term = places.view(self._depth, -1).split(list(self.sizes.values()), dim=1)
        picks = []
        term_of_column = []
        for index, length in enumerate(self.history.values()):
            newest = places_by_term[index][-length:].flatten()
            picks.append(newest)
            term_of_column.append(torch.full_like(newest, index))
        self._undelayed_picks = torch.cat(picks)
        self._term_of_column = torch.cat(term_of_column)
        self._picks[:] = self._undelayed_picks

    def _draw_delays(self, mask: Tensor) -> None:
        """Delay each term by picking its columns from older frames."""
        lags = []
        for term in self.terms.values():
            self._env.rng.enter(f"{term.key}:delay")
            lags.append(self._env.rng.integers(*term.cfg.delay))
        lag_of_column = torch.stack(lags, dim=1)[:, self._term_of_column]
        frame_size = self._frames.shape[2]
        assign(self._picks, mask, self._undelayed_picks - lag_of_column * frame_size)

    def _configure(self) -> None:
        self._check_cfgs()
        cfgs = [term.cfg for term in self.terms.values()]

        noises = [cfg.noise or NoiseCfg() for cfg in cfgs]
        self._noisy = self.cfg.enable_corruption and any(cfg.noise for cfg in cfgs)
        self._gaussian = any(noise.type == "gaussian" for noise in noises)
        self._noise_offset = self._per_column([noise.n_min + noise.mean for noise in noises])
        self._noise_width = self._per_column([noise.n_max - noise.n_min for noise in noises])
        self._noise_std = self._per_column([noise.std for noise in noises])
        keys = [column_keys(key, size, self._env.device) for key, size in self.sizes_by_key.items()]
        self._noise_keys = torch.cat(keys)

        clips = [cfg.clip or (-math.inf, math.inf) for cfg in cfgs]
        self._clipped = any(cfg.clip for cfg in cfgs)
        self._low = self._per_column([low for low, _ in clips])
        self._high = self._per_column([high for _, high in clips])

        self._scaled = any(cfg.scale != 1.0 for cfg in cfgs)
        self._scale = self._per_column([cfg.scale for cfg in cfgs])

    def _check_cfgs(self) -> None:
        for name, term in self.terms.items():
            count, *picture = self.shapes[name]
            if isinstance(term.cfg.scale, list) and len(term.cfg.scale) != count:
                kind = "channels" if picture else "values"
                raise BadKeyError(
                    f"{term.key}.scale", f"the term has {count} {kind}. Give as many, or one."
                )
            length = term.cfg.history_length or self.cfg.history_length
            if length != self.history[name] or length + term.cfg.delay[1] > self._depth:
                raise BadKeyError(
                    term.key,
                    "history and delay cannot grow once the env is built. Build a new env.",
                )

    def _per_column(self, settings: Sequence[float | list[float]]) -> Tensor:
        """Spread a setting of each term over the term's columns of a frame."""
        parts = [
            torch.tensor(setting).expand(count).repeat_interleave(math.prod(picture))
            for setting, (count, *picture) in zip(settings, self.shapes.values(), strict=True)
        ]
        return torch.cat(parts).to(self._env.device, torch.float32)


class ObservationManager:
    """The observation groups, by name. Each is the manager of its own terms."""

    def __init__(
        self, env: ManagerBasedRLEnv, cfgs: Mapping[str, ObservationGroupCfg], key: str
    ) -> None:
        self.groups = {
            name: ObservationGroup(env, cfg, f"{key}.{name}") for name, cfg in cfgs.items()
        }

    @property
    def active_terms(self) -> dict[str, list[str]]:
        """The names of each group's terms."""
        return {name: group.active_terms for name, group in self.groups.items()}

    def latest(self) -> dict[str, Tensor]:
        """Fresh copies of the last observations."""
        return {name: group.value.clone() for name, group in self.groups.items()}

    def peek(self, checked: Tensor | None = None) -> dict[str, Tensor]:
        """`ObservationGroup.peek` of every group."""
        return {name: group.peek(checked) for name, group in self.groups.items()}

    def hold(self, observations: dict[str, Tensor], mask: Tensor) -> None:
        """Write the last observations of the envs of `mask` over their rows of `observations`."""
        for name, group in self.groups.items():
            assign(observations[name], mask, group.value)

    def advance(self, mask: Tensor | None = None) -> None:
        """`ObservationGroup.advance` of every group."""
        for group in self.groups.values():
            group.advance(mask)

    def reset(self, mask: Tensor) -> None:
        """The envs of `mask` begin a new episode."""
        for group in self.groups.values():
            group.reset(mask)


def _probe_shapes(terms: Mapping[str, Term]) -> dict[str, tuple[int, ...]]:
    """The terms of a group must all give rows, or all give images of one size."""
    shapes = {
        name: tuple(term.probe(ndim=2, or_image=True).shape[1:]) for name, term in terms.items()
    }
    (first, first_shape), *others = shapes.items()
    for name, shape in others:
        if shape[1:] != first_shape[1:]:
            raise BadKeyError(
                terms[name].key,
                f"its shape {shape} cannot be joined to that of '{first}', {first_shape}. "
                "Give the images of each size an observation group of their own.",
            )
    return shapes


def _write(target: Tensor, value: Tensor, mask: Tensor | None) -> None:
    if mask is None:
        target.copy_(value)
    else:
        assign(target, mask, value)
