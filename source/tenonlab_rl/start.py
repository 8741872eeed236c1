"""How a run starts: afresh, from another run's weights (`checkpoint=`), or where it left off (`resume=`)."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tenonlab.base.errors import BadKeyError, FileError
from tenonlab.config.tree import Config
from tenonlab_rl import run_folder
from tenonlab_rl.cfg import RunCfg
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.learner import Learner
from tenonlab_rl.loop import Progress
from tenonlab_rl.ranks import Ranks
from tenonlab_rl.warm_start import Tutor

_log = logging.getLogger("tenonlab")
_PATH_KEY = re.compile(r"(\w+_)?(dir|path|file|folder|checkpoint|resume|policy|demonstrations)")
_FIXED_ON_RESUME = ("task.name", "seed", "num_envs", "checkpoint", "agent.algorithm.optimizer")


class Start:
    """Refuses what cannot work when it is made, which is before the simulation is built."""

    def __init__(self, config: Config, cfg: RunCfg, ranks: Ranks) -> None:
        self._config, self._cfg, self._ranks = config, cfg, ranks
        self._resumed = Checkpoint(cfg.resume, "resume") if cfg.resume is not None else None
        self._weights = (
            Checkpoint(cfg.checkpoint) if cfg.checkpoint is not None and not self._resumed else None
        )
        self._old_folder = None
        if self._resumed:
            self._require_same_run(self._resumed)
            self._old_folder = self._folder_to_continue(self._resumed)
        # Several ranks refuse together, in `open_folder`, so that none waits for one that has gone.
        if cfg.run_dir is not None and self._old_folder is None and ranks.size == 1:
            run_folder.require_unused(run_folder.absolute(cfg.run_dir))

    def prepare(self, learner: Learner) -> Progress:
        """Put the learner and its env in their first state, and say how far the run has come."""
        if (
            self._cfg.warm_start.iterations > 0
            and self._cfg.warm_start.teacher
            and self._cfg.checkpoint is None
        ):
            # Before any state is loaded, because the teacher may keep some of its own in the env.
            learner.tutor = Tutor(learner.env, self._cfg.warm_start.teacher)
        if self._resumed:
            contents = self._resumed.contents
            learner.load_state(contents, contents["ranks"][self._ranks.rank])
            self._apply_changes(learner, self._resumed.config)
            progress = Progress(**contents["progress"])
            if self._changed(self._resumed.config, "stop_at"):
                progress.goal_reached, progress.next_check = False, 0
            _log.info(
                "Resuming from %s, at iteration %d of %d.",
                self._resumed.path,
                progress.iterations,
                self._cfg.max_iterations,
            )
            if progress.goal_reached:
                _log.info(
                    "It has reached its goal. To train on, give a new stop_at, or stop_at=null."
                )
            return progress
        if self._weights:
            learner.load_weights(self._weights.contents)
            _log.info("Starting from the weights in %s.", self._weights.path)
        if self._ranks.size > 1:
            learner.ppo.broadcast_parameters()
        if self._cfg.init_at_random_ep_len:
            learner.stagger_episodes()
        return Progress()

    @contextmanager
    def open_folder(self) -> Iterator[Path]:
        """The run's folder, which no other run can use meanwhile."""
        folder = self._old_folder or run_folder.claim(
            self._cfg.run_dir, self._config.resolved["task"]["name"]
        )
        lock = FileLock(folder / run_folder.CHECKPOINTS / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise BadKeyError(
                "resume", f"{folder} is still running. Stop it first, or give a new run_dir."
            ) from None
        except OSError as error:
            raise FileError(
                f"Cannot write to {folder}: {error.strerror}. Give a new run_dir."
            ) from None
        try:
            for left_by_a_kill in [
                *folder.glob(".partial-*"),
                *folder.glob(f"{run_folder.CHECKPOINTS}/.partial-*"),
            ]:
                left_by_a_kill.unlink()
            yield folder
        finally:
            lock.release()

    def _require_same_run(self, saved: Checkpoint) -> None:
        cure = (
            f"Or start a new run from its weights, with checkpoint={saved.path} in place of resume."
        )
        for key in _FIXED_ON_RESUME:
            if self._changed(saved.config, key):
                raise BadKeyError(
                    key,
                    f"a resumed run keeps its own, {_get(saved.config, key)}. Leave it out. {cure}",
                )
        if (size := len(saved.contents["ranks"])) != self._ranks.size:
            raise BadKeyError(
                "resume",
                f"the run has {size} rank(s), not {self._ranks.size}. Start as many. {cure}",
            )

    def _folder_to_continue(self, saved: Checkpoint) -> Path | None:
        folder, wanted = run_folder.run_of(saved.path), self._cfg.run_dir
        if folder is None or (
            wanted is not None and run_folder.absolute(wanted).resolve() != folder.resolve()
        ):
            return None
        if run_folder.checkpoints_in(saved.path.parent)[-1:] != [saved.path]:
            raise BadKeyError(
                "resume",
                f"{saved.path} is not its run's newest. To branch off there, give a new run_dir.",
            )
        return folder

    def _apply_changes(self, learner: Learner, before: Config) -> None:
        """These settings are also state, and the saved state must not silence an override of them."""
        if self._changed(before, key := "agent.algorithm.learning_rate"):
            learner.set_learning_rate(float(_get(self._config, key)))
        rewards = learner.env.reward_manager
        for name in rewards.active_terms:
            if self._changed(before, key := f"task.rewards.{name}.weight"):
                term = rewards.get_term_cfg(name)
                term.weight = float(_get(self._config, key))
                rewards.set_term_cfg(name, term)

    def _changed(self, before: Config, key: str) -> bool:
        return _get(before, key) != _get(self._config, key)


def anchor_paths(config: Config) -> Config:
    """The config with its relative paths made absolute, so that it means the same from any working directory.

    A value is a path if it exists, and its key or its form says that it is one: a folder called `cpu` changes nothing.
    """

    def anchored(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: anchored(item, str(name)) for name, item in value.items()}
        if isinstance(value, list):
            return [anchored(item, key) for item in value]
        if (
            not isinstance(value, str)
            or not value
            or not os.path.exists(path := run_folder.absolute(value))
        ):  # noqa: PTH110
            return value
        is_path = (
            _PATH_KEY.fullmatch(key)
            or re.search(r"[\\/]", value)
            or (path.suffix and path.is_file())
        )
        return str(path) if is_path else value

    return Config(anchored(config.source, ""), config.settings)


def _get(config: Config, key: str) -> Any:
    value: Any = config.resolved
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
