"""Evaluate a checkpoint on fresh episodes."""

from dataclasses import dataclass

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import parse, require_positive

_HELP = f"""usage: tenonlab play checkpoint=DIR_OR_FILE [key=value ...]

{__doc__}

  checkpoint=PATH   a run folder, for its newest checkpoint, or one checkpoint
  episodes=N        at least this many (default: task.evaluation.episodes)
  run_dir=DIR       where summary.json goes (default: a new folder under runs/)
  key=value         any key of the run's config.yaml, such as seed=1 or sim=warp

examples:
  tenonlab play checkpoint=runs/assembly/2026-05-04_09-30-00
  tenonlab play checkpoint=runs/first episodes=1000 task.protocol=hard
  tenonlab play checkpoint=runs/first/checkpoints/model_50.pt task.assembly_id=00346"""


@dataclass(kw_only=True)
class _PlayCfg:
    """The keys of config/play.yaml."""

    checkpoint: str | None = None
    episodes: int | None = None
    run_dir: str | None = None

    def __post_init__(self) -> None:
        require_positive(self, "episodes")


def main(argv: list[str]) -> None:
    if {"-h", "--help"} & set(argv):
        print(_HELP)
        return
    from tenonlab.config.compose import compose, compose_from
    from tenonlab.config.tree import Config
    from tenonlab_cli._arguments import example, guarded, print_summary, split, with_known_parts
    from tenonlab_rl.checkpoint import Checkpoint

    arguments, defaults = guarded(argv), compose(primary="play")
    own = [argument for argument in arguments if split(argument)[0] in defaults.source]
    overrides = [argument for argument in arguments if argument not in own]
    cfg = parse(_PlayCfg, defaults.override(*own).resolved)
    if cfg.checkpoint is None:
        raise BadKeyError("checkpoint", f"is missing. Name a run folder, as in checkpoint={example('checkpoint')}")
    checkpoint = Checkpoint(cfg.checkpoint)
    # With our own keys in the tree, a typo can be told the nearest of them too.
    compose_from(Config(defaults.source | checkpoint.config.source), overrides)
    config = with_known_parts(compose_from(checkpoint.config, overrides))

    from tenonlab_rl.play import play

    print_summary(play(checkpoint, overrides, episodes=cfg.episodes, run_dir=cfg.run_dir, config=config))
