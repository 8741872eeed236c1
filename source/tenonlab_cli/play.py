"""Evaluate a checkpoint on fresh episodes, film it, or watch it in a browser."""

from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import parse, require_positive

if TYPE_CHECKING:
    from tenonlab.config.tree import Config

_HELP = f"""usage: tenonlab play checkpoint=DIR_OR_FILE [key=value ...]

{__doc__}

  checkpoint=PATH   a run folder, for its newest checkpoint, or one checkpoint
  episodes=N        at least this many (default: task.evaluation.episodes)
  run_dir=DIR       where summary.json goes (default: a new folder under runs/)
  video=FILE        film the first episodes, as .mp4 or .gif; needs no display
  video_seconds=S   the video's greatest length (default: 10)
  viewer=web        serve a live 3-D view; without episodes=N, until Ctrl-C
  host=, port=      where it is served (default: 127.0.0.1 and 8080)
  key=value         any key of the run's config.yaml, such as seed=1 or sim=warp

examples:
  tenonlab play checkpoint=runs/assembly/2026-05-04_09-30-00
  tenonlab play checkpoint=runs/first episodes=1000 task.protocol=hard
  tenonlab play checkpoint=runs/first video=out.mp4
  tenonlab play checkpoint=runs/first viewer=web
  tenonlab play checkpoint=runs/first/checkpoints/model_50.pt task.assembly_id=00346"""


@dataclass(kw_only=True)
class _PlayCfg:
    """The keys of config/play.yaml."""

    checkpoint: str | None = None
    episodes: int | None = None
    run_dir: str | None = None
    video: str | None = None
    video_seconds: float
    viewer: Literal["web"] | None = None
    host: str
    port: int

    def __post_init__(self) -> None:
        require_positive(self, "episodes", "video_seconds")
        if self.viewer and self.video and self.episodes is None:
            raise BadKeyError(
                "video",
                "the viewer plays for ever, so this would never be written. Add episodes=3.",
            )


def main(argv: list[str]) -> None:
    if {"-h", "--help"} & set(argv):
        print(_HELP)
        return
    from tenonlab.config.compose import compose, compose_from
    from tenonlab.config.tree import Config
    from tenonlab_cli._arguments import (
        example,
        guarded,
        print_summary,
        split,
        stored_config,
        with_known_parts,
    )
    from tenonlab_rl.checkpoint import Checkpoint

    arguments, defaults = guarded(argv), compose(primary="play")
    own = [argument for argument in arguments if split(argument)[0] in defaults.source]
    overrides = [argument for argument in arguments if argument not in own]
    cfg = parse(_PlayCfg, defaults.override(*own).resolved)
    if cfg.checkpoint is None:
        raise BadKeyError(
            "checkpoint", f"is missing. Name a run folder, as in checkpoint={example('checkpoint')}"
        )
    checkpoint = Checkpoint(cfg.checkpoint)
    # With our own keys in the tree, a typo can be told the nearest of them too.
    compose_from(Config(defaults.source | checkpoint.config.source), overrides)
    config = with_known_parts(compose_from(stored_config(checkpoint), overrides))

    from tenonlab_rl.play import play, play_forever
    from tenonlab_rl.run_folder import absolute
    from tenonlab_rl.viewing import Video, WebViewer

    with ExitStack() as stack:
        videos = [] if cfg.video is None else [Video(absolute(cfg.video), cfg.video_seconds)]
        watchers: list[Any] = [*videos]
        if cfg.viewer is not None:
            watchers.append(stack.enter_context(closing(WebViewer(cfg.host, cfg.port))))
            overrides = [
                f"num_envs={_fewest_envs(config)}",
                *overrides,
            ]  # More would not keep up with the clock.
            if cfg.episodes is None:
                with suppress(KeyboardInterrupt):
                    play_forever(checkpoint, config, overrides, watchers)
        if cfg.viewer is None or cfg.episodes is not None:
            options: dict[str, Any] = {
                "episodes": cfg.episodes,
                "run_dir": cfg.run_dir,
                "config": config,
            }
            print_summary(play(checkpoint, overrides, watchers=watchers, **options))
    for video in videos:
        video.write()


def _fewest_envs(config: "Config") -> int:
    """One, or one for each assembly."""
    if "assembly_id" not in (task := config.resolved["task"]):
        return 1
    from tenonlab_tasks.assembly.parts import catalogue

    return len(catalogue.find(task["assembly_id"], task.get("assets_dir")))
