# @package _global_
# Pull a seated plug out of its socket. The scripted policy makes the demonstrations for assembly.
defaults:
  - /robot: franka
  - /term/plug_and_socket
  - /term/nan_guard
  - _self_

num_envs: 128
max_iterations: 20

task:
  name: disassembly
  gym_id: Tenon-Disassembly-Franka-v0
  variant: {func: tenonlab_tasks.assembly.turning_terms.turning_terms}  # for a thread or a bayonet

  observations:
    policy:
      terms:
        pose: {func: tenonlab_tasks.assembly.mdp.actor_observations.estimated_pose}
        shift: {func: tenonlab_tasks.assembly.mdp.actor_observations.estimated_shift}
        wrench: {func: tenonlab_tasks.assembly.mdp.actor_observations.wrist_wrench}
    critic: ${task.observations.policy}

  rewards:
    lifted: {func: tenonlab_tasks.assembly.mdp.rewards.lifted, weight: 0.1}
    action: {func: tenonlab.mdp.action_l2, weight: -0.002}

  metrics:
    extracted: {func: tenonlab_tasks.assembly.mdp.success.extracted, reduce: last}
    peak_force: {func: tenonlab_tasks.assembly.mdp.metrics.peak_force, reduce: max, lower_is_better: true}

  evaluation:
    headline: extracted
    baselines:
      scripted:
        func: tenonlab_tasks.assembly.scripted.pull_out.PullOut
        params: {rise: [0.008, 0.025], spread: 0.015, turn_degrees: 2.0}
        report: [extracted]

agent:
  num_steps_per_env: 16
  algorithm: {gamma: 0.95}
