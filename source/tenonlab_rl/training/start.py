"""How a run starts: afresh, from old weights (`checkpoint=`), or where it left off (`resume=`)."""

import logging
from contextlib import ExitStack
from pathlib import Path

from tenonlab.base.errors import BadKeyError, FileError, TenonError
from tenonlab.base.inputs import Inputs
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.config.tree import Config
from tenonlab_rl import outputs, run_folder
from tenonlab_rl.cfg import RunCfg
from tenonlab_rl.changed_inputs import changed_inputs, describe_changes, is_same_task
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.folder_lock import locked
from tenonlab_rl.learner import Learner
from tenonlab_rl.teacher import Teacher
from tenonlab_rl.training.dagger import DAgger
from tenonlab_rl.training.progress import Progress
from tenonlab_rl.training.ranks import Ranks

_FIXED_ON_RESUME = (
    "task.name",
    "seed",
    "num_envs",
    "checkpoint",
    "agent.algorithm.optimizer",
    "distillation.teacher",
    "distillation.optimizer",
)

_log = logging.getLogger("tenonlab")


class Start:
    """The constructor checks the run's checkpoint and folder, before any simulation is built.

    Args:
        config: The run's config.
        cfg: Its typed keys.
        ranks: The processes that train together.
        stack: Holds the folder's lock, until the run is over.

    Attributes:
        teacher: The policy to imitate, if the run is a distillation.
    """

    def __init__(self, config: Config, cfg: RunCfg, ranks: Ranks, stack: ExitStack) -> None:
        self._config = config
        self._cfg = cfg
        self._ranks = ranks
        self._files = [outputs.CONFIG, outputs.SUMMARY, *outputs.EXPORTS, outputs.CURVES]
        if cfg.profile:
            self._files.append(outputs.PROFILE)
        self._stack = stack
        self._resumed: Checkpoint | None = None
        self._old_weights: Checkpoint | None = None
        self._continued_folder: Path | None = None
        self.teacher: Teacher | None = None
        self._refusal: TenonError | None = None
        try:
            if ranks.is_main:
                self._reserve_folder()
            self._read_checkpoint()
            self._read_teacher()
        except TenonError as error:
            if ranks.size == 1:
                raise
            # Several ranks refuse together, in `agree`, so that none waits for one that has gone.
            self._refusal = error

    def agree(self, inputs: Inputs) -> None:
        """Once the ranks can talk: refuse together, for any rank's cause.

        `inputs` are the files that the env was built from.
        """
        saved = self._resumed
        read = (saved.digest, self._config.source) if saved else None
        # The main rank read under the lock. Another may have read before that was taken.
        main, *others = self._ranks.gather(self._refusal or self._refusal_of(inputs) or read)
        if any(other != main for other in others):
            raise FileError(
                f"The ranks have read different checkpoints or configs for {self._cfg.resume}, "
                "as when another run writes there meanwhile. Start them again, all alike."
            )

    def is_unchanged(self, config: Config, inputs: Inputs) -> bool:
        """Whether a run is resumed with the stored config and the files that it had."""
        saved = self._resumed
        if saved is None or saved.config.source != config.source:
            return False
        return not changed_inputs(saved.inputs, inputs, is_same_task=True)

    def prepare(self, learner: Learner) -> Progress:
        """Put the learner and its env in their first state, and say how far the run has come."""
        warm_start = self._cfg.warm_start
        is_from_scratch = self._cfg.checkpoint is None and self.teacher is None
        if is_from_scratch and warm_start.iterations > 0 and warm_start.teacher:
            # Before any state is loaded, because the teacher may keep some of its own in the env.
            learner.dagger = DAgger(
                learner.env, warm_start.teacher, warm_start.epochs, warm_start.rollouts_kept
            )
        if self._resumed:
            return self._resume(learner, self._resumed)

        if self._old_weights:
            learner.load_weights(self._old_weights.contents)
            _log.info("Starting from the weights in %s.", self._old_weights.path)
        if self._ranks.size > 1:
            learner.algorithm.broadcast_parameters()
        if self._cfg.init_at_random_ep_len:
            learner.stagger_episodes()
        return Progress()

    def open_folder(self) -> Path:
        """The run's folder, which no other run can use meanwhile. All ranks get it, or an error."""
        outcome: Path | TenonError = Path()
        if self._ranks.is_main:
            try:
                outcome = self._continued_folder or self._claim_folder()
                with run_folder.writing(outcome):
                    outputs.remove_partial_files(outcome)
                    outputs.remove_partial_files(outcome / run_folder.CHECKPOINTS)
            except TenonError as error:
                outcome = error
        return self._ranks.gather(outcome)[0]

    def _reserve_folder(self) -> None:
        """Lock a folder that is continued. A new one is only checked, so a mistake leaves none."""
        cfg = self._cfg
        if cfg.resume is not None:
            self._continued_folder = run_folder.folder_to_continue(cfg.resume, cfg.run_dir)
        if self._continued_folder is not None:
            self._stack.enter_context(locked(self._continued_folder))
            outputs.require_replaceable(self._continued_folder, *self._files)
        elif cfg.run_dir is not None:
            self._require_unused(run_folder.absolute(cfg.run_dir))

    def _claim_folder(self) -> Path:
        if self._cfg.run_dir is None:
            folder = run_folder.new_folder(run_folder.RUNS / self._config.resolved["task"]["name"])
        else:
            folder = run_folder.absolute(self._cfg.run_dir)
        self._require_unused(folder)
        run_folder.make_folder(folder / run_folder.CHECKPOINTS)
        self._stack.enter_context(locked(folder))
        self._require_unused(folder)  # Another run may have come and gone meanwhile.
        return folder

    def _require_unused(self, folder: Path) -> None:
        run_folder.require_unused(folder)
        outputs.require_replaceable(folder, *self._files)

    def _read_checkpoint(self) -> None:
        cfg = self._cfg
        if cfg.resume is not None and not run_folder.died_early(run_folder.absolute(cfg.resume)):
            self._resumed = Checkpoint(cfg.resume, "resume")
            self._require_same_run(self._resumed)
            self._require_newest(self._resumed)
            return
        if cfg.resume is not None:
            _log.info("%s has no checkpoint, so its run starts from the beginning.", cfg.resume)
        if cfg.checkpoint is not None:
            self._old_weights = Checkpoint(cfg.checkpoint)

    def _read_teacher(self) -> None:
        cfg = self._cfg.distillation
        if cfg is None or cfg.teacher is None:
            return
        if self._resumed:
            saved = self._resumed.contents["teacher"]
            self.teacher = Teacher(saved, self._resumed.path, self._config)
        else:
            self.teacher = Teacher.from_run(cfg.teacher, self._config)

    def _refusal_of(self, inputs: Inputs) -> BadKeyError | None:
        saved = self._resumed
        if saved is None:
            return None
        is_same = is_same_task(_resolved(saved.config), self._config.resolved)
        changed = changed_inputs(saved.inputs, inputs, is_same)
        if not changed:
            return None
        if self._cfg.accept_changed_files:
            _log.warning("%s The run goes on with what is there now.", describe_changes(changed))
            return None
        cure = "Put back what was there, or go on with the change: accept_changed_files=true"
        return BadKeyError("resume", f"{describe_changes(changed)} {cure}")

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
            self._cfg.most_iterations,
        )
        if progress.goal_reached:
            _log.info("It has reached its goal. To train on, give a new stop_at, or stop_at=null.")
        return progress

    def _require_same_run(self, saved: Checkpoint) -> None:
        weights = run_folder.override("checkpoint", saved.path)
        cure = f"Or start a new run from its weights, with {weights} in place of resume."
        for key in _FIXED_ON_RESUME:
            if self._has_changed(saved.config, key):
                own = _value_at(saved.config, key)
                own = "null" if own is None else own
                raise BadKeyError(key, f"a resumed run keeps its own, {own}. Leave it out. {cure}")
        size = len(saved.contents["ranks"])
        if size != self._ranks.size:
            raise BadKeyError(
                "resume",
                f"the run has {size} rank(s), not {self._ranks.size}. Start as many. {cure}",
            )

    def _require_newest(self, saved: Checkpoint) -> None:
        if self._continued_folder is None:
            return
        checkpoints = run_folder.checkpoints_in(saved.path.parent)
        if not checkpoints or checkpoints[-1] != saved.path:
            raise BadKeyError(
                "resume",
                f"{saved.path} is not its run's newest. To branch off there, give a new run_dir.",
            )

    def _apply_overrides_of_state(self, learner: Learner, old_config: Config) -> None:
        """These settings are also saved state, which must not silence an override of them."""
        key = learner.learning_rate_key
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


def _resolved(config: Config) -> ConfigData:
    # A stored config is only compared here, so it may read the environment as the new one did.
    return config.with_trust(True).resolved


def _value_at(config: Config, dotted_key: str) -> ConfigValue:
    value: ConfigValue = _resolved(config)
    for name in dotted_key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
