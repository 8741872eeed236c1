# @package _global_
# yaml-language-server: $schema=../../schemas/task.json
# Balance a pole on a cart.
defaults:
  - /robot: old_cartpole_cartpole
  - /term/nan_guard
  - _self_

num_envs: 128
max_iterations: 40
agent:
  obs_groups: {actor: [policy], critic: [policy]}
  actor: {hidden_dims: [32, 32]}
  critic: {hidden_dims: [32, 32]}

task:
  name: "old_cartpole"
  gym_id: Old-Cartpole-v0
  decimation: 4  # physics steps in a control step
  episode_length_s: 5.0
  physics: {timestep: 0.01}  # s

  scene:
    entities:
      robot: ${robot}

  actions:
    push:
      func: tenonlab.mdp.JointEffortAction
      params:
        joint_names: slider
        scale: 20.0          # N for an action of 1
        clip: [-20.0, 20.0]  # N

  observations:
    policy:
      terms:
        joint_pos: {func: tenonlab.mdp.joint_pos}
        joint_vel: {func: tenonlab.mdp.joint_vel}

  events:
    reset_joints:
      func: tenonlab.mdp.reset_joints_by_offset
      mode: reset
      params:
        position_range: [-0.2, 0.2]  # m for the cart, rad for the pole
        velocity_range: [-0.2, 0.2]  # m/s, rad/s

  rewards:
    alive: {func: tenonlab.mdp.is_alive, weight: 1.0}
    upright:
      func: old_cartpole.terms.joints_near_zero
      weight: 1.0
      params:
        asset_cfg: {joint_names: hinge}
        std: 0.3  # rad
    centred:
      func: old_cartpole.terms.joints_near_zero
      weight: 0.5
      params:
        asset_cfg: {joint_names: slider}
        std: 1.0  # m

  terminations:
    time_out: {func: tenonlab.mdp.time_out, time_out: true}
    fallen:
      func: old_cartpole.terms.joint_beyond
      params:
        asset_cfg: {joint_names: hinge}
        limit: 0.8  # rad

  # What summary.json reports.
  metrics:
    fall_rate: {func: tenonlab.mdp.is_terminated, reduce: last}

  evaluation:
    episodes: 128
    headline: fall_rate  # the metric that stop_at= watches
    lower_is_better: true
