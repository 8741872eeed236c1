"""A whole training run, from its config to its summary."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch

from tenonlab.base.inputs import Inputs, recording_inputs
from tenonlab.config.build import make
from tenonlab.config.tree import Config
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.observer import Observer
from tenonlab_rl import outputs, run_folder
from tenonlab_rl.cfg import RunCfg, check_run
from tenonlab_rl.changed_inputs import changed_inputs, warn_of_changes
from tenonlab_rl.distillation import Distiller
from tenonlab_rl.evaluation import Scores, evaluate, evaluation_config, require_enough_episodes
from tenonlab_rl.export import export_policy
from tenonlab_rl.learner import Learner
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.signals import Interrupted, signal_behind
from tenonlab_rl.summary import Summary, write_summary
from tenonlab_rl.teacher import Teacher
from tenonlab_rl.training.curves import draw_curves
from tenonlab_rl.training.log_writer import require_writer
from tenonlab_rl.training.loop import Loop
from tenonlab_rl.training.paths import anchor_paths
from tenonlab_rl.training.ranks import Ranks
from tenonlab_rl.training.saving import Saver
from tenonlab_rl.training.start import Start

_log = logging.getLogger("tenonlab")


def train(config: Config, watchers: Sequence[Observer] = ()) -> Summary:
    """Train a policy, export it, and evaluate it.

    Args:
        config: The run's whole config, as `tenonlab.config.compose.compose` gives it.
        watchers: Observers of the final evaluation.

    Returns:
        What `summary.json` holds. Under `torchrun`, rank 0 alone evaluates, and the other ranks
        return an empty summary.
    """
    # Every mistake shows now, before anything is built or trained.
    config = anchor_paths(config)
    ranks = Ranks.from_environment()
    cfg, task = check_run(config)
    _, evaluation = evaluation_config(config)
    require_writer(cfg.agent)
    own_config = ranks.own_config(config)
    stored_config = _to_store(config)

    ranks.claim_gpu(own_config)
    with ExitStack() as stack:
        start = Start(config, cfg, ranks, stack)
        # A term may draw from Torch's generator when it is built.
        torch.manual_seed(own_config.resolved["seed"])
        env_config = _with_training_terminations(own_config)
        if start.teacher:
            env_config = start.teacher.with_observations(env_config)
        with recording_inputs() as inputs:
            env = stack.enter_context(make(env_config))
        require_enough_episodes(evaluation, env)
        if cfg.stop_at is not None:  # The ranks share the episodes of its checks.
            require_enough_episodes(evaluation, env, ranks.size)
        with ranks.joined(env.device):
            start.agree(inputs)
            # Again, because how much a build draws depends on what is cached.
            torch.manual_seed(env.cfg.seed)
            learner = _learner(env, cfg, start.teacher, ranks)
            progress = start.prepare(learner)
            folder = start.open_folder()
            _log.info("Run folder: %s", folder)
            saver = Saver(learner, progress, folder, stored_config, inputs, ranks)
            loop = Loop(learner, progress, saver, own_config, cfg, ranks)
            loop.run(start.is_unchanged(stored_config, inputs))
        if not ranks.is_main:
            return {}

        resume = run_folder.override("resume", folder)
        saved = f"Stopped after the training, which is saved. Evaluate it with {resume}"
        try:
            actor = ActorPolicy(env, cfg.agent, learner.policy_weights()).actor
            with run_folder.writing(folder):
                export_policy(actor, env, cfg.agent.obs_groups["actor"], folder)
                outputs.require_replaceable(folder, outputs.CURVES)
                draw_curves(progress.curves, task.name, folder / outputs.CURVES)
            env.close()
            results = _evaluate(learner, stored_config, cfg, watchers, folder, inputs)
        except KeyboardInterrupt as interrupt:
            raise Interrupted(saved, signal_behind(interrupt)) from None
        except Exception as error:
            error.add_note(saved)
            raise
        with run_folder.writing(folder):
            return write_summary(folder, progress.summary(task.name, cfg), results)


def _learner(env: ManagerBasedRLEnv, cfg: RunCfg, teacher: Teacher | None, ranks: Ranks) -> Learner:
    if cfg.distillation and teacher:
        return Distiller(env, cfg.agent, cfg.distillation, teacher, ranks.multi_gpu)
    return Learner(env, cfg.agent, ranks.multi_gpu)


def _to_store(config: Config) -> Config:
    """Without the keys of this one start. So the folder may be moved."""
    start_keys = {"run_dir": None, "resume": None, "accept_changed_files": False}
    return config.with_source(config.source | start_keys)


def _evaluate(
    learner: Learner,
    config: Config,
    cfg: RunCfg,
    watchers: Sequence[Observer],
    folder: Path,
    trained_with: Inputs,
) -> Scores:
    def make_policy(env: ManagerBasedRLEnv) -> ActorPolicy:
        # The evaluation's env has read the files again, perhaps hours later.
        warn_of_changes(changed_inputs(trained_with, inputs, is_same_task=False))
        return ActorPolicy(env, cfg.agent, learner.policy_weights())

    with recording_inputs() as inputs:
        return evaluate(
            config,
            make_policy,
            seed=cfg.seed,
            watchers=watchers,
            dump_dir=folder / run_folder.FAULTS,
            folder=folder,
        )


def _with_training_terminations(config: Config) -> Config:
    listed = config.resolved["task"].get("training_terminations") or {}
    terms = {name: term for name, term in listed.items() if term is not None}
    return config.merge({"task.terminations": terms}) if terms else config
