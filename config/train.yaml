# What scripts/train.py and tenonlab.make compose. The task's file comes last, so it may set any key.
defaults:
  - _self_
  - sim: cpu
  - agent: ppo
  - task: assembly

seed: 0
num_envs: 128
max_iterations: 100
run_dir: null  # null: a new folder under runs/
resume: null   # a run folder to continue
