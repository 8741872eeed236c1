"""The recorder manager: an observer that writes each episode as it ends."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.term import Term
from tenonlab.observer import Observer
from tenonlab.recorder import entries
from tenonlab.recorder.buffers import EpisodeBuffers
from tenonlab.recorder.dataset import DatasetWriter, Episode

_STOCK_ENTRIES = ("obs", "images", "actions", "processed_actions", "states", "initial_state")
_FIRST_ROOM = 1024  # steps at most, since a time limit may be one that no episode ever reaches


class RecorderManager(Observer):
    """Records whole episodes. One ends when its env is done, or is reset.

    An episode that began before the recorder was attached, is unfinished when it is detached, or
    meets a bad value, is left out. Call `close` at the end, or use `record`.

    Args:
        path: The HDF5 file to write, which must be new.
        successful_only: Keep only the episodes that end in success.
        success: The metric that is 1 for such an episode. None: the one named `success`, or else
            the task's headline, if that is true or false and true is better.
    """

    def __init__(
        self, path: str | Path, successful_only: bool = False, success: str | None = None
    ) -> None:
        self._writer = DatasetWriter(Path(path).expanduser().absolute())
        self._successful_only = successful_only
        self._success = success
        self._env: ManagerBasedRLEnv | None = None

    @property
    def episodes(self) -> int:
        """How many the file holds."""
        return self._writer.episodes

    def close(self) -> None:
        self._writer.close()

    def begin(self, env: ManagerBasedRLEnv) -> None:
        if self._env is None:
            self._bind(env)
        elif self._env is not env:
            raise ConfigError("A recorder follows one env. Make another for this one.")
        self._is_running[:] = False
        self._start(env, env.episode_length_buf == 0)

    def before_step(self, env: ManagerBasedRLEnv, action: Tensor) -> None:
        is_paused = False if env.paused is None else env.paused.cpu().numpy()
        self._stepping = np.flatnonzero(self._is_running & np.logical_not(is_paused))
        found = entries.before_step(env, action) | self._own_entries("pre_step")
        self._steps.write(found, self._stepping, self._lengths[self._stepping])

    def step(self, env: ManagerBasedRLEnv) -> None:
        found = entries.after_step(env) | self._own_entries("post_step")
        self._steps.write(found, self._stepping, self._lengths[self._stepping])
        self._lengths[self._stepping] += 1
        if self._success is not None:
            self._has_succeeded = (env.metrics_manager.get_term(self._success) >= 1).cpu().numpy()
        self._is_running &= ~env.guard.faulted.cpu().numpy()
        self._finish(env, env.termination_manager.dones.cpu().numpy())

    def after_reset(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        self._finish(env, mask.cpu().numpy())
        self._start(env, mask)

    def _bind(self, env: ManagerBasedRLEnv) -> None:
        task = env.cfg.task
        self._success = _success_metric(env, self._success, self._successful_only)
        self._terms = {}
        for name, cfg in task.recorders.items():
            key = f"task.recorders.{name}"
            if (first := name.partition("/")[0]) in _STOCK_ENTRIES:
                raise BadKeyError(key, f"a recording has an entry '{first}' of its own. Rename it.")
            with env.building():
                self._terms[name] = Term(env, cfg, key)
                self._terms[name].probe(ndim=None)
        self._starts = EpisodeBuffers(1)
        self._steps = EpisodeBuffers(min(env.max_episode_length, _FIRST_ROOM))
        self._lengths = np.zeros(env.num_envs, dtype=int)
        self._is_running = np.zeros(env.num_envs, dtype=bool)
        sim_args = {"dt": env.physics_dt, "decimation": task.decimation, "num_envs": env.num_envs}
        self._writer.start(task.gym_id or task.name, sim_args)
        self._env = env

    def _own_entries(self, when: str) -> entries.Entries:
        return {name: term() for name, term in self._terms.items() if term.cfg.when == when}

    def _start(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        envs = np.flatnonzero(mask.cpu().numpy())
        if not len(envs):
            return
        for term in self._terms.values():
            term.reset(mask)
        self._lengths[envs] = 0
        self._is_running[envs] = True
        found = entries.scene_state(env, "initial_state") | self._own_entries("post_reset")
        self._starts.write(found, envs, self._lengths[envs])

    def _finish(self, env: ManagerBasedRLEnv, mask: np.ndarray) -> None:
        kept = mask & self._is_running & (self._lengths > 0)
        self._is_running &= ~mask
        if kept.any() and self._successful_only:
            kept &= self._has_succeeded
        if kept.any():
            envs = np.flatnonzero(kept).tolist()
            self._writer.append([self._episode(env, index) for index in envs])

    def _episode(self, env: ManagerBasedRLEnv, index: int) -> Episode:
        length = int(self._lengths[index])
        attributes: dict[str, int | bool | str] = {"num_samples": length}
        if self._success is not None:
            attributes["success"] = bool(self._has_succeeded[index])
        arrays = self._starts.read(index, 1) | self._steps.read(index, length)
        return Episode(arrays, attributes | entries.labels(env, index))


class FirstEpisodeRecorder(RecorderManager):
    """Records the episodes that an evaluation scores: each env's first of each round."""

    def after_reset(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        pass

    def end(self, env: ManagerBasedRLEnv) -> None:
        self._finish(env, self._is_running.copy())  # The evaluation has cut them at their length.


@contextmanager
def record(
    env: ManagerBasedRLEnv,
    path: str | Path,
    successful_only: bool = False,
    success: str | None = None,
) -> Iterator[RecorderManager]:
    """Record an env's episodes for the length of a `with` block. See `RecorderManager`."""
    recorder = RecorderManager(path, successful_only, success)
    with closing(recorder), env.observed_by(recorder):
        yield recorder


def _success_metric(env: ManagerBasedRLEnv, name: str | None, is_needed: bool) -> str | None:
    metrics = env.cfg.task.metrics
    evaluation = env.cfg.task.evaluation
    if name is not None:
        if name not in metrics:
            raise ConfigError(f"success: there is no metric '{name}'. {suggest(name, metrics)}")
        return name
    if "success" in metrics:
        return "success"
    if evaluation.headline in env.metrics_manager.flags and not evaluation.lower_is_better:
        return evaluation.headline
    if is_needed:
        raise ConfigError(
            "This task does not say which episodes are successful. Add task.metrics.success, "
            "or record them all."
        )
    return None
