"""A whole training run, from its config to its summary."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tenonlab.base.errors import TenonError
from tenonlab.config.build import make
from tenonlab.config.tree import Config
from tenonlab_rl import run_folder
from tenonlab_rl.cfg import check_run
from tenonlab_rl.curves import draw_curves
from tenonlab_rl.evaluation import Watcher, evaluate, evaluation_config
from tenonlab_rl.export import export_policy
from tenonlab_rl.learner import Learner
from tenonlab_rl.loop import Loop
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.ranks import Ranks
from tenonlab_rl.reporting import require_writer
from tenonlab_rl.signals import Interrupted, signal_behind
from tenonlab_rl.start import Start, anchor_paths

_log = logging.getLogger("tenonlab")


def train(config: Config, watchers: Sequence[Watcher] = ()) -> dict[str, Any]:
    """Train, export and evaluate a policy, and return the summary. `watchers` see the final evaluation.

    Under `torchrun`, rank 0 alone evaluates, and the others return an empty summary.
    """
    config, ranks = anchor_paths(config), Ranks.from_environment()
    cfg, task = check_run(config)
    evaluation_config(config)  # So that a mistake in it shows now, and not after the training.
    require_writer(cfg.agent)
    start = Start(config, cfg, ranks)
    own_config = ranks.own_config(config)

    with ExitStack() as stack:
        torch.manual_seed(
            own_config.resolved["seed"]
        )  # For any term that draws from it when it is built.
        env = stack.enter_context(make(_for_training(own_config)))
        with ranks.joined(env.device):
            torch.manual_seed(
                env.cfg.seed
            )  # Again, because a build may draw more or less, by what is cached.
            learner = Learner(env, cfg.agent, ranks.multi_gpu)
            progress = start.prepare(learner)
            folder = ranks.gather(_opened(start, stack) if ranks.leads else Path())[0]
            config = config.merge(
                {"run_dir": None, "resume": None}
            )  # So that the folder can be moved.
            _log.info("Run folder: %s", folder)
            stack.enter_context(run_folder.writing(folder))
            Loop(learner, progress, folder, config, own_config, cfg, ranks).run()
        if not ranks.leads:
            return {}
        try:
            export_policy(learner.actor, env, cfg.agent.obs_groups["actor"], folder)
            draw_curves(progress.curves, task.name, folder / "learning_curves.png")
            env.close()
            policy = partial(ActorPolicy, cfg=cfg.agent, weights=learner.actor.state_dict())
            results = evaluate(
                config,
                policy,
                None,
                cfg.seed,
                watchers,
                dump_dir=folder / run_folder.FAULTS,
                folder=folder,
            )
        except KeyboardInterrupt as interrupt:
            said = f"Stopped after the training, which is saved. Evaluate it with resume={folder}"
            raise Interrupted(said, signal_behind(interrupt)) from None
        run = {"task": task.name, "seed": cfg.seed, **progress.summary(cfg.stop_at)}
        return run_folder.write_summary(folder, run, results)


def _for_training(config: Config) -> Config:
    listed = config.resolved["task"].get("training_terminations") or {}
    extra = {name: term for name, term in listed.items() if term is not None}
    return config.merge({"task.terminations": extra}) if extra else config


def _opened(start: Start, stack: ExitStack) -> Any:
    """The run's folder, or the reason why there is none, for all ranks to hear."""
    try:
        return stack.enter_context(start.open_folder())
    except TenonError as error:
        return error
