"""From the arguments of `train` to a run's config, with every refusal that needs no torch."""

import os
from collections.abc import Sequence

from tenonlab.config import registry
from tenonlab.config.compose import compose, compose_from
from tenonlab.config.overrides import parse_overrides
from tenonlab.config.tree import Config
from tenonlab_cli._arguments import guarded, path_in, split, stored_config, with_known_parts
from tenonlab_rl import run_folder
from tenonlab_rl.checkpoint import Checkpoint

_SOURCES = ("resume", "checkpoint", "task")


def run_config(arguments: Sequence[str]) -> Config:
    """`resume=` and `checkpoint=` bring their run's config, which the other arguments then override."""
    arguments = guarded(arguments)
    given = {
        o.key: o.value for o in parse_overrides([a for a in arguments if split(a)[0] in _SOURCES])
    }
    if given.get("resume") is not None:
        config = compose_from(stored_config(Checkpoint(given["resume"], "resume")), arguments)
    elif given.get("checkpoint") is not None:
        config = _from_weights(
            stored_config(Checkpoint(given["checkpoint"])), given.get("task"), arguments
        )
    else:
        config = compose(arguments)
    return checked(with_known_parts(config))


def checked(config: Config) -> Config:
    run_dir, resume, _ = (path_in(config, key) for key in ("run_dir", "resume", "checkpoint"))
    # Of several ranks, a late one would find the folder taken by the first. They refuse together, later.
    if run_dir is not None and resume is None and os.environ.get("WORLD_SIZE", "1") == "1":
        run_folder.require_unused(run_folder.absolute(run_dir))
    return config


def _from_weights(stored: Config, task: object, arguments: Sequence[str]) -> Config:
    if isinstance(task, str) and registry.find_task(task).name != stored.source["task"]["name"]:
        return compose(arguments)
    return compose_from(stored, arguments)
