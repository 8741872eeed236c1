"""Evaluate a checkpoint on fresh episodes, film it, or watch it in a browser."""

from __future__ import annotations

from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

from tenonlab.base.outputs import refuse_foreign
from tenonlab_cli._notices import log
from tenonlab_cli._parser import asks_for_help
from tenonlab_cli._summary import print_summary
from tenonlab_cli._video import is_our_video

if TYPE_CHECKING:
    from tenonlab.config.tree import Config
    from tenonlab.observer import Observer
    from tenonlab_cli._play_request import PlayRequest

_HELP = f"""usage: tenonlab play checkpoint=DIR_OR_FILE [key=value ...]

{__doc__}

  checkpoint=PATH   a run folder, for its newest checkpoint, or one checkpoint
  episodes=N        at least this many (default: task.evaluation.episodes)
  run_dir=DIR       where summary.json goes (default: a new folder under runs/)
  video=FILE        film the first episodes, as .mp4 or .gif; needs no display
  video_seconds=S   the video's greatest length (default: 10)
  record=FILE       write the episodes as HDF5; record_successful_only=true keeps the successes
  viewer=web        serve a live 3-D view; without episodes=N, until Ctrl-C
  host=, port=      where it is served (default: 127.0.0.1 and 8080)
  trust=true        let the checkpoint name any code, and read the environment
  key=value         any key of the run's config.yaml, such as seed=1 or sim=warp
  --cfg job         print the config, and play nothing; also --resolve and --package KEY

Isaac Lab's flags work too. With --task alone, it plays that task's last run:
  --task  --num_envs  --seed  --device  --headless  --video  --video_length
  --experiment_name  --load_run  --checkpoint

examples:
  tenonlab play checkpoint=runs/assembly/2026-05-04_09-30-00
  tenonlab play checkpoint=runs/first episodes=1000 task.protocol=hard
  tenonlab play checkpoint=runs/first video=out.mp4
  tenonlab play checkpoint=runs/first viewer=web
  tenonlab play checkpoint=runs/first/checkpoints/model_50.pt task.assembly_id=00346"""


def main(argv: list[str]) -> None:
    if asks_for_help(argv):
        print(_HELP)
        return

    from tenonlab_cli._flags import read_play_flags
    from tenonlab_cli._play_request import read_play_request

    arguments = read_play_flags(argv)
    request = read_play_request(arguments.overrides, arguments.video_length)
    if arguments.show:
        arguments.show.print(request.config)
    else:
        _play(request)


def _play(request: PlayRequest) -> None:
    from tenonlab.recorder.manager import FirstEpisodeRecorder
    from tenonlab_rl.play import play, play_forever
    from tenonlab_rl.run_folder import absolute
    from tenonlab_rl.viewing import Video, WebViewer

    options = request.options
    overrides = request.overrides
    observers: list[Observer] = []
    video = None
    if options.video is not None:
        video = Video(absolute(options.video), options.video_seconds)
        refuse_foreign(absolute(options.video), is_our_video, "video")
        observers.append(video)

    with ExitStack() as stack:
        if options.record is not None:
            recorder = FirstEpisodeRecorder(options.record, options.record_successful_only)
            observers.append(stack.enter_context(closing(recorder)))
        if options.viewer is not None:
            viewer = stack.enter_context(closing(WebViewer(options.host, options.port)))
            observers.append(viewer)
            # More envs would not keep up with the clock. The user's own num_envs still wins.
            overrides = [f"num_envs={_fewest_envs(request.config)}", *overrides]

        if options.viewer is not None and options.episodes is None:
            with suppress(KeyboardInterrupt):
                play_forever(request.checkpoint, request.config, overrides, observers)
        else:
            summary = play(
                request.checkpoint,
                overrides,
                episodes=options.episodes,
                run_dir=options.run_dir,
                watchers=observers,
                config=request.config,
            )
            print_summary(summary)

    if options.record is not None:
        log.info("Recorded %d episodes in %s", recorder.episodes, options.record)
    if video is not None:
        video.write()


def _fewest_envs(config: Config) -> int:
    """One, or one for each assembly."""
    from tenonlab_tasks.assembly.parts import catalogue

    task = config.resolved["task"]
    if "assembly_id" not in task:
        return 1
    return len(catalogue.find(task["assembly_id"], task.get("assets_dir")))
