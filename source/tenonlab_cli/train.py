"""Train a policy on a task, then export and evaluate it."""

from tenonlab_cli._notices import announce_first_run
from tenonlab_cli._parser import asks_for_help
from tenonlab_cli._summary import print_summary

_MULTIRUN_FLAGS = ("-m", "--multirun")
_HELP = """usage: tenonlab train [task=NAME] [key=value ...] [--multirun]

{summary}

  task=NAME          {tasks}, or a gym id (default: assembly)
  sim=cpu|warp       the physics backend
  recipe=generalist  the settings for one assembly policy on many parts
  num_envs=N  seed=N
  max_iterations=N   the total, also when resuming
  stop_at=X          stop once the task's headline metric reaches X on fresh episodes
  run_dir=DIR        where the run goes (default: a new folder under runs/)
  resume=DIR         continue a run exactly; it needs no other argument
  accept_changed_files=true
                     resume it even though a mesh or a robot file has changed
  checkpoint=DIR     start a new run from another's weights and config
  trust=true         let that run name any code, and read the environment
  profile=true       show where the time goes, term by term
  key=value          any other key of a run's config.yaml; null removes a term
  --multirun, -m     one run for each combination of key=a,b
  --cfg job          print the config, and train nothing; also --resolve and --package KEY

Isaac Lab's flags work too, mixed with key=value:
  --task  --num_envs  --seed  --max_iterations  --device  --headless  --distributed
  --experiment_name  --run_name  --resume  --load_run  --checkpoint  --logger  --log_project_name

examples:
  tenonlab train task=assembly
  tenonlab train task=assembly task.assembly_id=00015 stop_at=0.9
  tenonlab train task=velocity num_envs=512 agent.algorithm.learning_rate=5e-4
  tenonlab train resume=runs/assembly/2026-05-04_09-30-00 max_iterations=400
  tenonlab train --task Tenon-Ant-v0 --num_envs 64 --max_iterations 10 --headless
  tenonlab train --multirun task.assembly_id=00015,00346 seed=1,2
  torchrun --nproc-per-node 2 scripts/train.py task=velocity"""


def main(argv: list[str]) -> None:
    if asks_for_help(argv):
        _print_help()
        return

    from tenonlab_cli._arguments import read_overrides
    from tenonlab_cli._flags import read_train_flags
    from tenonlab_cli._run_config import training_config

    arguments = read_train_flags([each for each in argv if each not in _MULTIRUN_FLAGS])
    if arguments.show:
        arguments.show.print(training_config(read_overrides(arguments.overrides)))
    elif any(flag in argv for flag in _MULTIRUN_FLAGS):
        from tenonlab_cli._multirun import multirun

        multirun(arguments.overrides)
    else:
        _train_once(read_overrides(arguments.overrides))


def _train_once(overrides: list[str]) -> None:
    from tenonlab_cli._resuming import locked_training_config

    with locked_training_config(overrides) as config:
        announce_first_run()
        from tenonlab_rl.train import train

        summary = train(config)
    print_summary(summary)


def _print_help() -> None:
    from tenonlab.config import registry

    tasks = ", ".join(task.name for task in registry.tasks())
    print(_HELP.format(summary=__doc__, tasks=tasks))
