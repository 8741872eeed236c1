"""Evaluating a checkpoint, into a folder that is never its training run's own."""

import itertools
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tenonlab.config.compose import compose_from
from tenonlab.config.tree import Config
from tenonlab_rl import run_folder
from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import Evaluator, Watcher, evaluate, evaluation_config
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.seeds import derive_seed


def play(
    checkpoint: Checkpoint,
    overrides: Sequence[str] = (),
    *,
    episodes: int | None = None,
    run_dir: str | None = None,
    watchers: Sequence[Watcher] = (),
    config: Config | None = None,
) -> dict[str, Any]:
    """Evaluate a checkpoint as its training run did, write `summary.json` and `config.yaml`, and return the summary.

    `overrides` win over the checkpoint's config, or over `config` if that is given, and over the task's own
    `evaluation.overrides`. With none, the run's final evaluation is repeated.
    """
    config = compose_from(config or checkpoint.config, overrides)
    # The size of a rollout's batch has nothing to say here, and `num_envs=1` is a fair wish.
    cfg, task = check_run(config.merge({"num_envs": checkpoint.config.resolved["num_envs"]}))
    evaluation_config(config, overrides)
    folder = _folder(run_dir, task.name)
    try:
        policy = partial(
            ActorPolicy, cfg=cfg.agent, weights=checkpoint.contents["actor_state_dict"]
        )
        dumps = folder / run_folder.FAULTS
        with run_folder.writing(folder):
            results = evaluate(
                config,
                policy,
                episodes,
                cfg.seed,
                watchers,
                overrides=overrides,
                dump_dir=dumps,
                folder=folder,
            )
    except BaseException:
        run_folder.remove_if_empty(folder)
        raise
    trained = {
        key: checkpoint.contents["progress"][key]
        for key in ("iterations", "env_steps", "train_seconds")
    }
    with run_folder.writing(folder):
        config.save(folder / "config.yaml")
        run = {"task": task.name, "seed": cfg.seed, **trained}
        return run_folder.write_summary(folder, run, results | {"checkpoint": str(checkpoint.path)})


def play_forever(
    checkpoint: Checkpoint, config: Config, overrides: Sequence[str], watchers: Sequence[Watcher]
) -> None:
    """Play round after round for the watchers' sake, until an interrupt. Nothing is written."""
    cfg, _ = check_run(config.merge({"num_envs": checkpoint.config.resolved["num_envs"]}))
    one_round = evaluation_config(config, overrides)[1].num_envs
    with Evaluator(config, one_round, derive_seed(cfg.seed, "evaluation"), overrides) as evaluator:
        policy = ActorPolicy(evaluator.env, cfg.agent, checkpoint.contents["actor_state_dict"])
        for index in itertools.count():
            evaluator.play_round(policy, index, watchers)


def _folder(run_dir: str | None, task: str) -> Path:
    if run_dir is None:
        return run_folder.new_folder(Path("runs", task), "_play")
    folder = run_folder.absolute(run_dir)
    if (folder / run_folder.CHECKPOINTS).is_dir():
        folder = run_folder.new_folder(folder / "evaluations")
        logging.getLogger("tenonlab").info(
            "%s is a training run, so this evaluation goes in %s", run_dir, folder
        )
    run_folder.make_folder(folder)
    return folder
