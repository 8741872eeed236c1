"""The config of `train`, read under the lock of the run that it resumes. Nothing imports torch."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tenonlab.base.errors import ConfigError
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab.config.yaml_file import read_config_file, restore_references
from tenonlab_cli._arguments import trust_among
from tenonlab_cli._assembly_ids import pin_assemblies
from tenonlab_cli._run_config import (
    check_training_paths,
    has_several_ranks,
    training_config,
    value_given,
)
from tenonlab_rl import outputs, run_folder
from tenonlab_rl.checkpoint import stored_config
from tenonlab_rl.folder_lock import trying_lock


@contextmanager
def locked_training_config(overrides: Sequence[str]) -> Iterator[Config]:
    """The config to train with, inside the block. A run that is continued stays locked in it."""
    resume = value_given(overrides, "resume")
    if not isinstance(resume, str):
        yield training_config(overrides)
        return
    with ExitStack() as stack:
        continued = _folder_to_continue(resume, overrides)
        if continued is not None and os.environ.get("RANK", "0") == "0":
            refusal = stack.enter_context(trying_lock(continued))
            if refusal and not has_several_ranks():  # Those refuse together, in `train`.
                raise refusal
        folder = run_folder.absolute(resume)
        if run_folder.died_early(folder):
            config = pin_assemblies(compose(overrides, stored=_recorded_config(folder, overrides)))
            check_training_paths(config)
        else:
            config = training_config(overrides)
        yield config


def _folder_to_continue(resume: str, overrides: Sequence[str]) -> Path | None:
    try:
        run_dir = value_given(overrides, "run_dir")
    except ConfigError:  # It refers to keys of the stored config, so only `train` can lock it.
        return None
    return run_folder.folder_to_continue(resume, None if run_dir is None else str(run_dir))


def _recorded_config(folder: Path, overrides: Sequence[str]) -> Config:
    """A run's `config.yaml`, with the references of its task put back, for overrides to follow."""
    path = folder / outputs.CONFIG
    recorded = stored_config(read_config_file(path).data, frozenset(), path)
    recorded = compose(trust_among(overrides), stored=recorded)
    task = compose([f"task='{recorded.resolved['task']['name']}'"])
    source = restore_references(task.source, recorded.source, recorded.resolved, path)
    return Config(source, task.settings, recorded.origin)
