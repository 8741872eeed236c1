# @package _global_
# Gymnasium's ant runs along x as fast as it can. Stock terms only.
defaults:
  - /robot: ant
  - /term/nan_guard
  - _self_

num_envs: 256
max_iterations: 150
agent:
  obs_groups: {actor: [policy], critic: [policy]}
  actor: {distribution_cfg: {init_std: 0.3}}
  algorithm: {gamma: 0.97, lam: 0.9, entropy_coef: 0.0, desired_kl: 0.02}

task:
  name: my_ant
  gym_id: My-Ant-v0
  decimation: 5
  episode_length_s: 20.0
  physics: {timestep: 0.01}

  scene:
    entities:
      robot: ${robot}

  actions:
    torque:
      func: tenonlab.mdp.JointEffortAction
      params: {scale: 150.0, clip: [-150.0, 150.0]}

  observations:
    policy:
      terms:
        height: {func: tenonlab.mdp.base_pos_z}
        orientation: {func: tenonlab.mdp.root_quat_w, params: {make_quat_unique: true}}
        base_lin_vel: {func: tenonlab.mdp.base_lin_vel}
        base_ang_vel: {func: tenonlab.mdp.base_ang_vel}
        joint_pos: {func: tenonlab.mdp.joint_pos_rel}
        joint_vel: {func: tenonlab.mdp.joint_vel, scale: 0.2}

  events:
    reset_joints:
      func: tenonlab.mdp.reset_joints_by_offset
      mode: reset
      params: {position_range: [-0.1, 0.1], velocity_range: [-0.1, 0.1]}

  rewards:
    forward: {func: tenonlab.mdp.forward_velocity, weight: 1.0}
    alive: {func: tenonlab.mdp.is_alive, weight: 1.0}
    fall: {func: tenonlab.mdp.is_terminated, weight: -100.0}
    upright: {func: tenonlab.mdp.flat_orientation_l2, weight: -4.0}
    bounce: {func: tenonlab.mdp.lin_vel_z_l2, weight: -0.2}
    effort: {func: tenonlab.mdp.action_l2, weight: -0.2}

  terminations:
    time_out: {func: tenonlab.mdp.time_out, time_out: true}
    overturned: {func: tenonlab.mdp.bad_orientation, params: {limit_angle: 1.2}}

  metrics:
    speed: {func: tenonlab.mdp.forward_velocity}  # m/s
    fall_rate: {func: tenonlab.mdp.is_terminated, reduce: last}

  evaluation: {episodes: 128, headline: speed}
  view: {look_at: robot, azimuth: 110.0}
