# What scripts/train.py and tenonlab.make compose. The task and its recipe come last, so they may set any key.
defaults:
  - _self_
  - sim: cpu
  - agent: ppo
  - task: assembly
  - skill: null  # a task's protocol chooses it
  - recipe: null

guard: {}      # on in every task; term/nan_guard.yaml lists its keys
seed: 0
num_envs: 128
max_iterations: 100  # null: until mastery
mastery: null     # {level, episodes, max_iterations}: the last training episodes reach this level of the headline metric
stop_at: null     # stop early once the task's headline metric reaches this
run_dir: null     # null: a new folder under runs/
resume: null      # a run folder to continue
accept_changed_files: false  # resume even though a mesh or a robot file has changed since
checkpoint: null  # a run folder or checkpoint whose weights a new run starts from
init_at_random_ep_len: true
profile: false    # time physics, each manager and each term
warm_start:       # imitate a scripted policy for the first iterations
  iterations: 0
  teacher: null   # {func: ..., params: ...}, as a baseline is given
  rollouts_kept: 10  # in the dataset
  epochs: 10      # an iteration draws this many rollouts' worth from it
distillation: null  # {teacher: RUN, ...}: imitate a trained policy, in place of PPO
anneal:           # take the exploration noise from the actor's init_std to final_std; 0 iterations: PPO learns it
  iterations: 0
  final_std: 0.1
