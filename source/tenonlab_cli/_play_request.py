"""From the arguments of `play` to what it is to play, with every refusal that needs no torch."""

from dataclasses import dataclass, fields
from typing import Literal

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import parse, require_positive
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab.sim.cfg import PhysicsCfg
from tenonlab_cli._arguments import example_value, read_overrides, split_argument
from tenonlab_cli._assembly_ids import pin_assemblies
from tenonlab_cli._run_config import stored_config
from tenonlab_rl.checkpoint import Checkpoint


@dataclass(kw_only=True)
class PlayCfg:
    """The keys of config/play.yaml."""

    checkpoint: str | None = None
    episodes: int | None = None
    run_dir: str | None = None
    video: str | None = None
    video_seconds: float
    record: str | None = None
    record_successful_only: bool = False
    viewer: Literal["web"] | None = None
    host: str
    port: int

    def __post_init__(self) -> None:
        require_positive(self, "episodes", "video_seconds")
        if self.record_successful_only and self.record is None:
            raise BadKeyError("record_successful_only", "needs a file. Add record=episodes.hdf5.")
        if self.viewer and self.video and self.episodes is None:
            raise BadKeyError(
                "video",
                "the viewer plays for ever, so this would never be written. Add episodes=3.",
            )


@dataclass(frozen=True)
class PlayRequest:
    """What `play` has been asked for.

    Attributes:
        options: The command's own keys.
        checkpoint: The policy.
        config: The checkpoint's config, with the overrides.
        overrides: All other arguments. They also win over the task's `evaluation.overrides`.
    """

    options: PlayCfg
    checkpoint: Checkpoint
    config: Config
    overrides: list[str]


def read_play_request(argv: list[str], video_length: int | None = None) -> PlayRequest:
    """A key of config/play.yaml is the command's own, and any other overrides the run's config.

    `video_length`, in steps, takes the place of `video_seconds`.
    """
    overrides = read_overrides(argv)
    own_keys = {field.name for field in fields(PlayCfg)}
    own = [override for override in overrides if split_argument(override)[0] in own_keys]
    others = [override for override in overrides if override not in own]

    own_config = compose(own, primary="play")
    options = parse(PlayCfg, own_config.resolved)
    if options.checkpoint is None:
        example = example_value("checkpoint")
        raise BadKeyError(
            "checkpoint", f"is missing. Name a run folder, as in checkpoint={example}"
        )

    checkpoint = Checkpoint(options.checkpoint)
    try:
        config = compose(others, stored=stored_config(checkpoint, others))
    except BadKeyError:
        # Fail again with the command's own keys in the tree, so that the hint can name one.
        compose(
            others,
            stored=checkpoint.config.with_source(own_config.source | checkpoint.config.source),
        )
        raise
    if video_length is not None:
        options.video_seconds = video_length * _step_duration(config)
    return PlayRequest(options, checkpoint, pin_assemblies(config), others)


def _step_duration(config: Config) -> float:
    task = config.resolved["task"]
    physics = parse(PhysicsCfg, task.get("physics") or {}, "task.physics")
    return physics.timestep * parse(int, task["decimation"], "task.decimation")
