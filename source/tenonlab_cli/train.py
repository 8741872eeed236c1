"""Train a policy on a task, then export and evaluate it."""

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
  checkpoint=DIR     start a new run from another's weights and config
  profile=true       show where the time goes, term by term
  key=value          any other key of a run's config.yaml; null removes a term
  --multirun, -m     one run for each combination of key=a,b

examples:
  tenonlab train task=assembly
  tenonlab train task=assembly task.assembly_id=00015 stop_at=0.9
  tenonlab train task=velocity num_envs=512 agent.algorithm.learning_rate=5e-4
  tenonlab train resume=runs/assembly/2026-05-04_09-30-00 max_iterations=400
  tenonlab train --multirun task.assembly_id=00015,00346 seed=1,2
  torchrun --nproc-per-node 2 scripts/train.py task=velocity"""


def main(argv: list[str]) -> None:
    if {"-h", "--help"} & set(argv):
        from tenonlab.config import registry

        print(
            _HELP.format(summary=__doc__, tasks=", ".join(task.name for task in registry.tasks()))
        )
    elif flags := {"-m", "--multirun"} & set(argv):
        from tenonlab_cli._sweep import sweep

        sweep([argument for argument in argv if argument not in flags])
    else:
        from tenonlab_cli._arguments import print_summary
        from tenonlab_cli._run_config import run_config

        config = run_config(argv)
        from tenonlab_rl.train import train

        print_summary(train(config))
