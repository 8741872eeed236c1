"""How a run starts: afresh, from old weights (`checkpoint=`), or where it left off (`resume=`)."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tenonlab.base.errors import BadKeyError, FileError
from tenonlab.base.schema import ConfigValue
from tenonlab.config.tree import Config
from tenonlab_rl import run_folder
from tenonlab_rl.cfg import RunCfg
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.learner import Learner
from tenonlab_rl.training.dagger import DAgger
from tenonlab_rl.training.progress import Progress
from tenonlab_rl.training.ranks import Ranks

_FIXED_ON_RESUME = ("task.name", "seed", "num_envs", "checkpoint", "agent.algorithm.optimizer")

_log = logging.getLogger("tenonlab")


class Start:
    """The constructor checks the run's checkpoint and folder, before any simulation is built."""

    def __init__(self, config: Config, cfg: RunCfg, ranks: Ranks) -> None:
        self._config = config
        self._cfg = cfg
        self._ranks = ranks
        self._resumed: Checkpoint | None = None
        self._old_weights: Checkpoint | None = None
        self._continued_folder: Path | None = None
        if cfg.resume is not None:
            self._resumed = Checkpoint(cfg.resume, "resume")
            self._require_same_run(self._resumed)
            self._continued_folder = self._folder_to_continue(self._resumed)
        elif cfg.checkpoint is not None:
            self._old_weights = Checkpoint(cfg.checkpoint)
        # Several ranks refuse together, in `open_folder`, so that none waits for one that has gone.
        if cfg.run_dir is not None and self._continued_folder is None and ranks.size == 1:
            run_folder.require_unused(run_folder.absolute(cfg.run_dir))

    def prepare(self, learner: Learner) -> Progress:
        """Put the learner and its env in their first state, and say how far the run has come."""
        warm_start = self._cfg.warm_start
        is_from_scratch = self._cfg.checkpoint is None
        if is_from_scratch and warm_start.iterations > 0 and warm_start.teacher:
            # Before any state is loaded, because the teacher may keep some of its own in the env.
            learner.dagger = DAgger(learner.env, warm_start.teacher)
        if self._resumed:
            return self._resume(learner, self._resumed)

        if self._old_weights:
            learner.load_weights(self._old_weights.contents)
            _log.info("Starting from the weights in %s.", self._old_weights.path)
        if self._ranks.size > 1:
            learner.ppo.broadcast_parameters()
        if self._cfg.init_at_random_ep_len:
            learner.stagger_episodes()
        return Progress()

    @contextmanager
    def open_folder(self) -> Iterator[Path]:
        """The run's folder, which no other run can use meanwhile."""
        folder = self._continued_folder
        if folder is None:
            folder = run_folder.claim(self._cfg.run_dir, self._config.resolved["task"]["name"])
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
            _remove_partial_files(folder)
            _remove_partial_files(folder / run_folder.CHECKPOINTS)
            yield folder
        finally:
            lock.release()

    def _resume(self, learner: Learner, saved: Checkpoint) -> Progress:
        contents = saved.contents
        learner.load_state(contents, contents["ranks"][self._ranks.rank])
        self._apply_overrides_of_state(learner, saved.config)
        progress = Progress(**contents["progress"])
        if self._has_changed(saved.config, "stop_at"):
            progress.goal_reached = False
            progress.next_check = 0
        _log.info(
            "Resuming from %s, at iteration %d of %d.",
            saved.path,
            progress.iterations,
            self._cfg.max_iterations,
        )
        if progress.goal_reached:
            _log.info("It has reached its goal. To train on, give a new stop_at, or stop_at=null.")
        return progress

    def _require_same_run(self, saved: Checkpoint) -> None:
        cure = (
            f"Or start a new run from its weights, with checkpoint={saved.path} in place of resume."
        )
        for key in _FIXED_ON_RESUME:
            if self._has_changed(saved.config, key):
                own = _value_at(saved.config, key)
                raise BadKeyError(key, f"a resumed run keeps its own, {own}. Leave it out. {cure}")
        size = len(saved.contents["ranks"])
        if size != self._ranks.size:
            raise BadKeyError(
                "resume",
                f"the run has {size} rank(s), not {self._ranks.size}. Start as many. {cure}",
            )

    def _folder_to_continue(self, saved: Checkpoint) -> Path | None:
        """The checkpoint's own run folder, unless it lies in none or `run_dir` names another."""
        folder = run_folder.run_of(saved.path)
        if folder is None:
            return None
        run_dir = self._cfg.run_dir
        if run_dir is not None and run_folder.absolute(run_dir).resolve() != folder.resolve():
            return None
        checkpoints = run_folder.checkpoints_in(saved.path.parent)
        if not checkpoints or checkpoints[-1] != saved.path:
            raise BadKeyError(
                "resume",
                f"{saved.path} is not its run's newest. To branch off there, give a new run_dir.",
            )
        return folder

    def _apply_overrides_of_state(self, learner: Learner, old_config: Config) -> None:
        """These settings are also saved state, which must not silence an override of them."""
        key = "agent.algorithm.learning_rate"
        if self._has_changed(old_config, key):
            learner.set_learning_rate(float(_value_at(self._config, key)))

        rewards = learner.env.reward_manager
        for name in rewards.active_terms:
            key = f"task.rewards.{name}.weight"
            if self._has_changed(old_config, key):
                term = rewards.get_term_cfg(name)
                term.weight = float(_value_at(self._config, key))
                rewards.set_term_cfg(name, term)

    def _has_changed(self, old_config: Config, key: str) -> bool:
        return _value_at(old_config, key) != _value_at(self._config, key)


def _remove_partial_files(folder: Path) -> None:
    """A run that is killed in the middle of an atomic write leaves one."""
    for path in list(folder.glob(".partial-*")):
        path.unlink()


def _value_at(config: Config, dotted_key: str) -> ConfigValue:
    # A stored config is only compared here, so it may read the environment as the new one did.
    value: ConfigValue = config.with_trust(True).resolved
    for name in dotted_key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
