# @package _global_
# A quadruped walks to a pose on flat ground. The action is the velocity command of a trained walker.
defaults:
  - /robot: anymal_c
  - /term/pretrained_policy
  - /term/nan_guard
  - _self_

num_envs: 128
max_iterations: 100
agent:
  num_steps_per_env: 8
  obs_groups: {actor: [policy], critic: [policy]}
  actor: {hidden_dims: [64, 64]}
  critic: {hidden_dims: [64, 64]}
  algorithm: {gamma: 0.9, lam: 0.8, entropy_coef: 0.0, desired_kl: 0.02}

task:
  name: navigation
  gym_id: Tenon-Navigation-Flat-AnymalC-v0
  decimation: 40
  episode_length_s: 8.0
  policy_path: package://tenonlab_tasks/navigation/walker.pt  # or a run folder of task=velocity
  physics: {timestep: 0.005}

  scene:
    ground: {}
    entities:
      robot: ${robot}
    components:
      contact_forces:
        func: tenonlab.sim.sensors.contact.ContactSensor
        params: {body_names: "${robot.selections.trunk}"}

  actions:
    pre_trained_policy_action:
      params: {policy_path: "${task.policy_path}"}

  commands:
    pose_command:
      func: tenonlab.mdp.UniformPose2dCommand
      resampling_time_range: ["${task.episode_length_s}", "${task.episode_length_s}"]
      params:
        ranges: {pos_x: [-3.0, 3.0], pos_y: [-3.0, 3.0]}  # and any heading

  observations:
    policy:
      terms:
        base_lin_vel: {func: tenonlab.mdp.base_lin_vel}
        projected_gravity: {func: tenonlab.mdp.projected_gravity}
        pose_command: {func: tenonlab.mdp.generated_commands, params: {command_name: pose_command}}

  events:
    friction:
      func: tenonlab.mdp.randomize_rigid_body_material
      mode: startup
      params: {static_friction_range: [0.4, 1.25]}
    reset_base:
      func: tenonlab.mdp.reset_root_state_uniform
      mode: reset
      params:
        pose_range: {x: [-0.5, 0.5], y: [-0.5, 0.5], yaw: [-3.14, 3.14]}
        velocity_range: {}

  rewards:
    distance:
      func: tenonlab_tasks.navigation.goal_distance
      weight: -1.0
      params: {command_name: pose_command}
    position_tracking_fine_grained:
      func: tenonlab.mdp.position_command_error_tanh
      weight: 0.5
      params: {command_name: pose_command, std: 0.3}
    orientation_tracking:
      func: tenonlab.mdp.heading_command_error_abs
      weight: -0.5
      params: {command_name: pose_command}
    action_l2: {func: tenonlab.mdp.action_l2, weight: -0.02}
    fall: {func: tenonlab.mdp.is_terminated, weight: -100.0}

  terminations:
    time_out: {func: tenonlab.mdp.time_out, time_out: true}
    base_contact:
      func: tenonlab_tasks.navigation.touched_in_step
      params:
        sensor_cfg: {name: contact_forces}

  metrics:
    success:
      func: tenonlab_tasks.navigation.at_goal
      reduce: last
      params: {command_name: pose_command, distance: 0.25, angle: 0.3}
    fall_rate: {func: tenonlab.mdp.is_terminated, reduce: last}
    position_error:
      func: tenonlab_tasks.navigation.goal_distance
      reduce: last
      lower_is_better: true
      params: {command_name: pose_command}
    heading_error:
      func: tenonlab.mdp.heading_command_error_abs
      reduce: last
      lower_is_better: true
      params: {command_name: pose_command}

  evaluation: {episodes: 256, headline: success}
  view: {look_at: robot, elevation: 40.0}  # high, so that the robot seldom hides its goal
