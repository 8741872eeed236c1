"""A whole training run, from its config to its summary."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch

from tenonlab.base.errors import TenonError
from tenonlab.config.build import make
from tenonlab.config.tree import Config
from tenonlab.observer import Observer
from tenonlab_rl import run_folder
from tenonlab_rl.cfg import check_run
from tenonlab_rl.evaluation import evaluate, evaluation_config
from tenonlab_rl.export import export_policy
from tenonlab_rl.learner import Learner
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.signals import Interrupted, signal_behind
from tenonlab_rl.summary import Summary, write_summary
from tenonlab_rl.training.curves import draw_curves
from tenonlab_rl.training.log_writer import require_writer
from tenonlab_rl.training.loop import Loop
from tenonlab_rl.training.paths import anchor_paths
from tenonlab_rl.training.ranks import Ranks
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
    evaluation_config(config)
    require_writer(cfg.agent)
    start = Start(config, cfg, ranks)
    own_config = ranks.own_config(config)
    stored_config = config.merge({"run_dir": None, "resume": None})  # The folder may be moved.

    with ExitStack() as stack:
        # A term may draw from Torch's generator when it is built.
        torch.manual_seed(own_config.resolved["seed"])
        env = stack.enter_context(make(_with_training_terminations(own_config)))
        with ranks.joined(env.device):
            # Again, because how much a build draws depends on what is cached.
            torch.manual_seed(env.cfg.seed)
            learner = Learner(env, cfg.agent, ranks.multi_gpu)
            progress = start.prepare(learner)
            folder = _open_folder(start, ranks, stack)
            _log.info("Run folder: %s", folder)
            stack.enter_context(run_folder.writing(folder))
            Loop(learner, progress, folder, stored_config, own_config, cfg, ranks).run()
        if not ranks.is_main:
            return {}

        try:
            export_policy(learner.actor, env, cfg.agent.obs_groups["actor"], folder)
            draw_curves(progress.curves, task.name, folder / "learning_curves.png")
            env.close()
            make_policy = partial(ActorPolicy, cfg=cfg.agent, weights=learner.actor.state_dict())
            results = evaluate(
                stored_config,
                make_policy,
                seed=cfg.seed,
                watchers=watchers,
                dump_dir=folder / run_folder.FAULTS,
                folder=folder,
            )
        except KeyboardInterrupt as interrupt:
            raise Interrupted(
                f"Stopped after the training, which is saved. Evaluate it with resume={folder}",
                signal_behind(interrupt),
            ) from None
        return write_summary(folder, progress.summary(task.name, cfg), results)


def _with_training_terminations(config: Config) -> Config:
    listed = config.resolved["task"].get("training_terminations") or {}
    terms = {name: term for name, term in listed.items() if term is not None}
    return config.merge({"task.terminations": terms}) if terms else config


def _open_folder(start: Start, ranks: Ranks, stack: ExitStack) -> Path:
    """The main rank opens the folder, and all ranks get its path, or else the same error."""
    outcome: Path | TenonError = Path()
    if ranks.is_main:
        try:
            outcome = stack.enter_context(start.open_folder())
        except TenonError as error:
            outcome = error
    return ranks.gather(outcome)[0]
