"""Learning on Tenon Lab envs.

| Modules | Job |
| --- | --- |
| `train`, `play` | The entry points: a whole run, and the evaluation of a checkpoint |
| `cfg`, `agent_cfg`, `seeds` | A run's keys, checked before anything is built, and its seeds |
| `learner`, `training/` | rsl_rl's PPO on an env, and the loop around it |
| `policy`, `evaluation`, `scoring`, `viewing` | Running an actor, scoring it, and showing it |
| `run_folder`, `checkpoint`, `summary`, `export` | What a run writes |
| `outputs`, `folder_lock` | Keeping it from a user's files, and from other runs |
| `changed_inputs` | Whether the files that a run read are still the same |
| `gymnasium`, `torchrl/`, `episodes` | Adapters for other libraries, and what they share |
"""
