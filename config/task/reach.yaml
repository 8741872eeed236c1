# @package _global_
# An arm brings its hand to a pose. Stock terms only.
defaults:
  - /robot: franka_gripper
  - /term/nan_guard
  - _self_

num_envs: 256
max_iterations: 200
anneal: {iterations: 200, final_std: 0.05}
agent:
  num_steps_per_env: 16
  average_iterations: 5
  obs_groups: {actor: [policy], critic: [policy]}
  algorithm: {gamma: 0.9, lam: 0.8, entropy_coef: 0.0, desired_kl: 0.04}

task:
  name: reach
  gym_id: Tenon-Reach-Franka-v0
  decimation: 2
  episode_length_s: 12.0
  physics: {timestep: 0.0166666666666667}  # 30 steps a second
  hand: {site_names: "${robot.selections.grip}"}

  scene:
    entities:
      robot: ${robot}

  actions:
    arm_action:
      func: tenonlab.mdp.RelativeJointPositionAction
      params: {joint_names: "${robot.selections.arm_joints}", scale: 0.15, clip: [-0.15, 0.15]}

  commands:
    ee_pose:
      func: tenonlab.mdp.UniformPoseCommand
      resampling_time_range: [2.0, 2.0]
      params:
        body_name: ${robot.selections.grip}
        ranges:  # The hand points down, at any yaw.
          pos_x: [0.35, 0.65]
          pos_y: [-0.2, 0.2]
          pos_z: [0.15, 0.5]
          roll: [3.14159, 3.14159]
          yaw: [-3.14, 3.14]

  observations:
    policy:
      enable_corruption: true
      terms:
        joint_pos:
          func: tenonlab.mdp.joint_pos_rel
          params: {asset_cfg: {joint_names: "${robot.selections.arm_joints}"}}
          noise: {n_min: -0.01, n_max: 0.01}
        joint_vel:
          func: tenonlab.mdp.joint_vel_rel
          params: {asset_cfg: {joint_names: "${robot.selections.arm_joints}"}}
          noise: {n_min: -0.01, n_max: 0.01}
        pose_error:
          func: tenonlab.mdp.pose_command_error
          params: {command_name: ee_pose, asset_cfg: "${task.hand}"}
        actions: {func: tenonlab.mdp.last_action}

  events:
    reset_robot_joints:
      func: tenonlab.mdp.reset_joints_by_scale
      mode: reset
      params: {position_range: [0.5, 1.5], asset_cfg: {joint_names: "${robot.selections.arm_joints}"}}

  rewards:
    position_tracking:
      func: tenonlab.mdp.position_command_error
      weight: -10.0
      params: {command_name: ee_pose, asset_cfg: "${task.hand}"}
    position_tracking_fine_grained:
      func: tenonlab.mdp.position_command_error_tanh
      weight: 2.0
      params: {command_name: ee_pose, asset_cfg: "${task.hand}", std: 0.05}
    orientation_tracking:
      func: tenonlab.mdp.orientation_command_error
      weight: -1.5
      params: {command_name: ee_pose, asset_cfg: "${task.hand}"}
    action_l2: {func: tenonlab.mdp.action_l2, weight: -0.05}

  terminations:
    time_out: {func: tenonlab.mdp.time_out, time_out: true}

  metrics:
    position_error:
      func: tenonlab.mdp.position_command_error
      reduce: last
      params: {command_name: ee_pose, asset_cfg: "${task.hand}"}
    orientation_error:
      func: tenonlab.mdp.orientation_command_error
      reduce: last
      lower_is_better: true
      params: {command_name: ee_pose, asset_cfg: "${task.hand}"}

  evaluation:
    episodes: 256
    headline: position_error
    lower_is_better: true
    overrides: ["task.commands.ee_pose.resampling_time_range=[4.0, 4.0]"]  # Isaac Lab's
  view: {look_at: robot}
