"""Evaluating a checkpoint, into a folder that is never its training run's own."""

import itertools
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from tenonlab.base.inputs import Inputs, recording_inputs
from tenonlab.config.compose import compose_from
from tenonlab.config.tree import Config
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.cfg import TaskCfg
from tenonlab.observer import Observer
from tenonlab_rl import outputs, run_folder
from tenonlab_rl.cfg import RunCfg, check_run
from tenonlab_rl.changed_inputs import changed_inputs, is_same_task, warn_of_changes
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import Evaluator, evaluate, evaluation_config
from tenonlab_rl.export import make_skill, skill_files, write_skill
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.seeds import derive_seed
from tenonlab_rl.summary import Summary, TrainingSummary, write_summary

_log = logging.getLogger("tenonlab")


def play(
    checkpoint: Checkpoint,
    overrides: Sequence[str] = (),
    *,
    episodes: int | None = None,
    run_dir: str | None = None,
    watchers: Sequence[Observer] = (),
    config: Config | None = None,
) -> Summary:
    """Evaluate a checkpoint as its training run did, and write `summary.json` and `config.yaml`.

    If the task has a skill, it also writes `skill.onnx`, for the parts that were evaluated.

    Args:
        checkpoint: The policy, and the config that it was trained with.
        overrides: Each is `key=value`. They win over the config, and over the task's own
            `evaluation.overrides`. With none, the run's final evaluation is repeated.
        episodes: The least number to play. By default, `task.evaluation.episodes`.
        run_dir: The folder to write to. By default, a new one under `runs/<task>/`. An earlier
            evaluation there is replaced, and no other file.
        watchers: Observers of the evaluation.
        config: A config to use in place of the checkpoint's.

    Returns:
        What `summary.json` holds.
    """
    config = compose_from(config or checkpoint.config, overrides)
    cfg, task = _check_for_play(config, checkpoint)
    evaluation_config(config, overrides)  # So that a mistake in it leaves no folder.
    folder = _make_output_folder(run_dir, task.name)
    _require_replaceable(folder, task)
    skill: bytes | None = None

    def make_policy(env: ManagerBasedRLEnv) -> ActorPolicy:
        nonlocal skill
        policy = _load_policy(checkpoint, config, cfg, inputs, env)
        skill = make_skill(policy.actor, env, cfg.agent.obs_groups["actor"])
        return policy

    try:
        with recording_inputs() as inputs:
            results = evaluate(
                config,
                make_policy,
                episodes,
                cfg.seed,
                watchers,
                overrides=overrides,
                dump_dir=folder / run_folder.FAULTS,
                folder=folder,
            )
    except BaseException:
        run_folder.remove_if_empty(folder)
        raise

    progress = checkpoint.contents["progress"]
    training = TrainingSummary(
        task=task.name,
        seed=cfg.seed,
        iterations=progress["iterations"],
        env_steps=progress["env_steps"],
        train_seconds=progress["train_seconds"],
    )
    _require_replaceable(folder, task)  # Again, since an evaluation can take long.
    with run_folder.writing(folder):
        if skill or outputs.holds_evaluation(folder):
            write_skill(skill, folder)
        config.save(folder / outputs.CONFIG)
        return write_summary(folder, training, {**results, "checkpoint": str(checkpoint.path)})


def play_forever(
    checkpoint: Checkpoint, config: Config, overrides: Sequence[str], watchers: Sequence[Observer]
) -> None:
    """Play round after round for the observers' sake, until an interrupt. Nothing is written."""
    cfg, _ = _check_for_play(config, checkpoint)
    _, env_cfg = evaluation_config(config, overrides)
    episodes_per_round = env_cfg.num_envs
    seed = derive_seed(cfg.seed, "evaluation")
    with recording_inputs() as inputs:
        evaluator = Evaluator(config, episodes_per_round, seed, overrides)
    with evaluator:
        policy = _load_policy(checkpoint, config, cfg, inputs, evaluator.env)
        for index in itertools.count():
            evaluator.play_round(policy, index, watchers)


def watch(
    checkpoint: Checkpoint, config: Config, episodes: int, watchers: Sequence[Observer]
) -> None:
    """Play so many episodes for the observers' sake. Nothing is scored or written."""
    cfg, _ = _check_for_play(config, checkpoint)
    with recording_inputs() as inputs:
        evaluator = Evaluator(config, episodes, derive_seed(cfg.seed, "evaluation"))
    with evaluator:
        policy = _load_policy(checkpoint, config, cfg, inputs, evaluator.env)
        evaluator.play(policy, "the policy", watchers)


def _load_policy(
    checkpoint: Checkpoint, config: Config, cfg: RunCfg, inputs: Inputs, env: ManagerBasedRLEnv
) -> ActorPolicy:
    """`inputs` are the files that `env` has just been built from."""
    trained = checkpoint.config.with_trust(config.origin.trust)
    is_same = is_same_task(trained.resolved, dict(env.config))
    warn_of_changes(changed_inputs(checkpoint.inputs, inputs, is_same))
    return ActorPolicy(env, cfg.agent, checkpoint.contents["actor_state_dict"])


def _check_for_play(config: Config, checkpoint: Checkpoint) -> tuple[RunCfg, TaskCfg]:
    """Check with the run's own `num_envs`: one env is too few for PPO, but enough to play."""
    trained = checkpoint.config.with_trust(config.origin.trust)
    return check_run(config.merge({"num_envs": trained.resolved["num_envs"]}))


def _make_output_folder(run_dir: str | None, task: str) -> Path:
    if run_dir is None:
        return run_folder.new_folder(run_folder.RUNS / task, "_play")
    folder = run_folder.absolute(run_dir)
    if _is_training_run(folder):
        folder = run_folder.new_folder(folder / "evaluations")
        _log.info("%s is a training run, so this evaluation goes in %s", run_dir, folder)
    run_folder.make_folder(folder)
    return folder


def _is_training_run(folder: Path) -> bool:
    if os.path.isdir(folder / run_folder.CHECKPOINTS):  # noqa: PTH112
        return True
    # Its checkpoints may have been deleted to save room.
    return outputs.holds_ours(folder, outputs.SUMMARY) and not outputs.holds_evaluation(folder)


def _require_replaceable(folder: Path, task: TaskCfg) -> None:
    outputs.require_replaceable(folder, outputs.CONFIG, outputs.SUMMARY, *skill_files(task))
    # Without its summary, it is a copy that the user keeps: for `--cfg_path`, or for a robot.
    for name in (outputs.CONFIG, *skill_files(task)):
        if outputs.holds_ours(folder, name) and not outputs.holds_evaluation(folder):
            raise outputs.in_the_way(folder / name)
