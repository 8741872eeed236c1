# @package _global_
# A biped follows velocity commands on flat ground. It is task=velocity, with these changes.
defaults:
  - velocity
  - override /robot: g1
  - _self_

max_iterations: 600
anneal: {iterations: 600, final_std: 0.12}
agent:
  average_iterations: 30
  mirror: [left_right]
  actor: {distribution_cfg: {init_std: 0.3}}

task:
  name: my_velocity_biped
  gym_id: My-Velocity-Flat-G1-v0
  gait_frequency: 1.55
  gait_duty: 0.55  # the share of a stride for which a foot stands

  commands:
    base_velocity:
      resampling_time_range: [2.0, 6.0]
      params:
        ranges: {lin_vel_x: [0.0, 1.0], lin_vel_y: [-0.5, 0.5]}
        rel_standing_envs: 0.12  # A push is hardest to take from a stand.

  events:
    base_mass: {params: {mass_distribution_params: [0.9, 1.1]}}
    base_com: {params: {com_range: {x: [-0.02, 0.02], y: [-0.02, 0.02], z: [-0.02, 0.02]}}}
    reset_base:
      params:
        velocity_range: {x: [-0.2, 0.2], y: [-0.2, 0.2], z: [0.0, 0.0], roll: [-0.2, 0.2], pitch: [-0.2, 0.2], yaw: [-0.2, 0.2]}
    reset_robot_joints: {params: {position_range: [0.9, 1.1]}}
    push_robot:  # harder and more often than in the evaluation, so that it learns a margin
      interval_range_s: [2.0, 4.0]
      params: {velocity_range: {x: [-0.6, 0.6], y: [-0.7, 0.7]}}

  rewards:
    trot_support: null
    trot_lift: null
    feet_air_time: null
    gait_support:
      func: tenonlab_tasks.locomotion.GaitSupport
      weight: 3.0
      params:
        sensor_cfg: {name: contact_forces, body_names: "${robot.selections.feet}"}
        command_name: base_velocity
        frequency: ${task.gait_frequency}
        duty: ${task.gait_duty}
    gait_lift:
      func: tenonlab_tasks.locomotion.GaitLift
      weight: 2.5
      params:
        asset_cfg: {body_names: "${robot.selections.feet}"}
        command_name: base_velocity
        frequency: ${task.gait_frequency}
        duty: ${task.gait_duty}
        height: 0.08
        std: 0.05
    alive: {func: tenonlab.mdp.is_alive, weight: 2.0}
    lin_vel_error: {weight: -1.5}
    ang_vel_error: {weight: -0.5}
    fall: {weight: -400.0}
    flat_orientation_l2: {weight: -10.0}
    trunk_height_l2: {weight: -100.0, params: {share: 0.96}}
    joint_deviation_l1: {weight: -1.0, params: {asset_cfg: {joint_names: "${robot.selections.steady_joints}"}}}
    joint_pos_limits: {func: tenonlab.mdp.joint_pos_limits, weight: -2.0}
    action_rate_l2: {weight: -0.05}

  terminations:  # One that has sunk to its knees has fallen too.
    sunk: {func: tenonlab.mdp.root_height_below_minimum, params: {minimum_height: 0.5}}

  training_terminations:
    sunk: null
    restart: null

  evaluation:
    overrides:
      - "task.commands.base_velocity.resampling_time_range=[10.0, 10.0]"
      - task.commands.base_velocity.params.rel_standing_envs=0.05
      - "task.events.push_robot.interval_range_s=[4.0, 10.0]"
      - "task.events.push_robot.params.velocity_range={x: [-0.5, 0.5], y: [-0.5, 0.5]}"
