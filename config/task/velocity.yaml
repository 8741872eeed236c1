# @package _global_
# A quadruped follows velocity commands on flat ground.
defaults:
  - /robot: anymal_c
  - /term/nan_guard
  - _self_

num_envs: 512
max_iterations: 190
agent:
  mirror: [left_right, front_back]
  average_iterations: 10
  num_steps_per_env: 16
  actor: {distribution_cfg: {init_std: 0.4}}
  algorithm: {gamma: 0.98, lam: 0.9, entropy_coef: 0.005, desired_kl: 0.06, clip_param: 0.3, num_learning_epochs: 4}

task:
  name: velocity
  gym_id: Tenon-Velocity-Flat-AnymalC-v0
  decimation: 4
  episode_length_s: 20.0
  gait_frequency: 1.8  # strides a second
  physics: {timestep: 0.005}

  scene:
    ground: {}
    entities:
      robot: ${robot}
    components:
      contact_forces:
        func: tenonlab.sim.sensors.contact.ContactSensor
        params:
          body_names: ["${robot.selections.feet}", "${robot.selections.thighs}", "${robot.selections.trunk}"]

  actions:
    joint_pos:
      func: tenonlab.mdp.JointPositionAction
      params: {scale: 0.5}

  commands:
    base_velocity:
      func: tenonlab.mdp.UniformVelocityCommand
      resampling_time_range: [1.0, 4.0]  # often, since it is a change of command that topples a walker
      params:
        ranges: {lin_vel_x: [-1.0, 1.0], lin_vel_y: [-1.0, 1.0], ang_vel_z: [-1.0, 1.0]}
        rel_standing_envs: 0.05

  observations:
    policy:
      enable_corruption: true
      terms:
        base_lin_vel: {func: tenonlab.mdp.base_lin_vel, noise: {n_min: -0.1, n_max: 0.1}}
        base_ang_vel: {func: tenonlab.mdp.base_ang_vel, noise: {n_min: -0.2, n_max: 0.2}}
        projected_gravity: {func: tenonlab.mdp.projected_gravity, noise: {n_min: -0.05, n_max: 0.05}}
        velocity_commands: {func: tenonlab.mdp.generated_commands, params: {command_name: base_velocity}}
        joint_pos: {func: tenonlab.mdp.joint_pos_rel, noise: {n_min: -0.01, n_max: 0.01}}
        joint_vel: {func: tenonlab.mdp.joint_vel_rel, noise: {n_min: -1.5, n_max: 1.5}}
        actions: {func: tenonlab.mdp.last_action}
        gait_clock:
          func: tenonlab.mdp.gait_clock
          params: {command_name: base_velocity, frequency: "${task.gait_frequency}"}
    critic:  # the same, without the noise
      terms: ${task.observations.policy.terms}

  events:
    physics_material:
      func: tenonlab.mdp.randomize_rigid_body_material
      mode: startup
      params: {static_friction_range: [0.4, 1.25]}
    base_mass:
      func: tenonlab.mdp.randomize_rigid_body_mass
      mode: startup
      params:
        asset_cfg: {body_names: "${robot.selections.trunk}"}
        mass_distribution_params: [0.8, 1.25]
        operation: scale
        distribution: log_uniform
    base_com:
      func: tenonlab.mdp.randomize_rigid_body_com
      mode: startup
      params:
        asset_cfg: {body_names: "${robot.selections.trunk}"}
        com_range: {x: [-0.05, 0.05], y: [-0.05, 0.05], z: [-0.01, 0.01]}
    reset_base:
      func: tenonlab.mdp.reset_root_state_uniform
      mode: reset
      params:
        pose_range: {x: [-0.5, 0.5], y: [-0.5, 0.5], yaw: [-3.14, 3.14]}
        velocity_range:
          {x: [-0.5, 0.5], y: [-0.5, 0.5], z: [-0.5, 0.5], roll: [-0.5, 0.5], pitch: [-0.5, 0.5], yaw: [-0.5, 0.5]}
    reset_robot_joints:
      func: tenonlab.mdp.reset_joints_by_scale
      mode: reset
      params: {position_range: [0.5, 1.5]}
    push_robot:
      func: tenonlab.mdp.push_by_setting_velocity
      mode: interval
      interval_range_s: [10.0, 15.0]
      params:
        velocity_range: {x: [-0.5, 0.5], y: [-0.5, 0.5]}

  rewards:
    track_lin_vel_xy_exp:
      func: tenonlab.mdp.track_lin_vel_xy_exp
      weight: 3.0
      params: {command_name: base_velocity, std: 0.5}
    track_ang_vel_z_exp:
      func: tenonlab.mdp.track_ang_vel_z_exp
      weight: 1.5
      params: {command_name: base_velocity, std: 0.5}
    # Far from the command, the two rewards above are flat. These two still point the way.
    lin_vel_error: {func: tenonlab_tasks.locomotion.lin_vel_error, weight: -2.5, params: {command_name: base_velocity}}
    ang_vel_error: {func: tenonlab_tasks.locomotion.ang_vel_error, weight: -2.5, params: {command_name: base_velocity}}
    trot_support:
      func: tenonlab_tasks.locomotion.TrotSupport
      weight: 3.0
      params:
        sensor_cfg: {name: contact_forces, body_names: "${robot.selections.feet}"}
        command_name: base_velocity
        frequency: ${task.gait_frequency}
    trot_lift:
      func: tenonlab_tasks.locomotion.TrotLift
      weight: 2.5
      params:
        asset_cfg: {body_names: "${robot.selections.feet}"}
        command_name: base_velocity
        frequency: ${task.gait_frequency}
        height: 0.12
        std: 0.1
    feet_air_time:
      func: tenonlab.mdp.feet_air_time
      weight: 2.0
      params:
        sensor_cfg: {name: contact_forces, body_names: "${robot.selections.feet}"}
        command_name: base_velocity
        threshold: 0.15
    undesired_contacts:
      func: tenonlab.mdp.undesired_contacts
      weight: -1.0
      params:
        sensor_cfg: {name: contact_forces, body_names: "${robot.selections.thighs}"}
        threshold: 1.0
    fall: {func: tenonlab.mdp.is_terminated, weight: -300.0}
    lin_vel_z_l2: {func: tenonlab.mdp.lin_vel_z_l2, weight: -1.0}
    ang_vel_xy_l2: {func: tenonlab.mdp.ang_vel_xy_l2, weight: -0.1}
    flat_orientation_l2: {func: tenonlab.mdp.flat_orientation_l2, weight: -20.0}
    trunk_height_l2: {func: tenonlab_tasks.locomotion.trunk_height_l2, weight: -30.0, params: {share: 0.82}}
    joint_deviation_l1: {func: tenonlab.mdp.joint_deviation_l1, weight: -0.05}
    dof_torques_l2: {func: tenonlab.mdp.joint_torques_l2, weight: -1.0e-5}
    action_rate_l2: {func: tenonlab.mdp.action_rate_l2, weight: -0.02}

  terminations:
    time_out: {func: tenonlab.mdp.time_out, time_out: true}
    base_contact:
      func: tenonlab.mdp.illegal_contact
      params:
        sensor_cfg: {name: contact_forces, body_names: "${robot.selections.trunk}"}
        threshold: 1.0

  # True falls are too rare to learn from, and come long after their cause. So in training a stumble counts as one.
  training_terminations:
    tilted: {func: tenonlab.mdp.bad_orientation, params: {limit_angle: 0.6}}
    sunk: {func: tenonlab.mdp.root_height_below_minimum, params: {minimum_height: 0.28}}
    restart: {func: tenonlab.mdp.random_time_out, time_out: true, params: {mean_seconds: 4.0}}  # most falls follow a start

  metrics:
    lin_vel_error: {func: tenonlab_tasks.locomotion.lin_vel_error, params: {command_name: base_velocity}, lower_is_better: true}
    ang_vel_error: {func: tenonlab_tasks.locomotion.ang_vel_error, params: {command_name: base_velocity}, lower_is_better: true}
    fall_rate: {func: tenonlab.mdp.is_terminated, reduce: last}

  evaluation:
    episodes: 512
    headline: lin_vel_error
    lower_is_better: true
    overrides: ["task.commands.base_velocity.resampling_time_range=[10.0, 10.0]"]  # Isaac Lab's
  view: {look_at: robot, elevation: 25.0, zoom: 0.85}  # with room for the arrows
