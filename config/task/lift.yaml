# @package _global_
# An arm picks up a cube with its fingers, and holds it at a goal.
defaults:
  - /robot: franka_gripper
  - /term/nan_guard
  - _self_

num_envs: 256
max_iterations: 300
anneal: {iterations: 300, final_std: 0.2}
agent:
  num_steps_per_env: 16
  average_iterations: 5
  obs_groups: {actor: [policy], critic: [policy]}
  actor: {distribution_cfg: {init_std: 0.7}}
  algorithm: {gamma: 0.95, lam: 0.9, entropy_coef: 0.0, desired_kl: 0.03, num_learning_epochs: 4}

task:
  name: lift
  gym_id: Tenon-Lift-Cube-Franka-v0
  decimation: 10
  episode_length_s: 5.0
  physics: {timestep: 0.005}
  hand: {site_names: "${robot.selections.grip}"}

  scene:
    ground: {}
    entities:
      robot: ${robot}
      object: {model: package://tenonlab_tasks/manipulation/cube.xml, pos: [0.5, 0.0, 0.024]}

  actions:
    arm_action:
      func: tenonlab.mdp.DifferentialInverseKinematicsAction
      params:
        joint_names: ${robot.selections.arm_joints}
        body_name: ${robot.selections.grip}
        controller: {command_type: pose, use_relative_mode: true, ik_params: {lambda_val: 0.05}}
        scale: [0.06, 0.06, 0.06, 0.05, 0.05, 0.05]  # m and rad
    gripper_action:
      func: tenonlab.mdp.BinaryJointPositionAction
      params: {joint_names: "${robot.selections.finger_joints}", open_command_expr: 0.04, close_command_expr: 0.0}

  commands:
    object_pose:
      func: tenonlab.mdp.UniformPoseCommand
      resampling_time_range: [5.0, 5.0]
      params:
        body_name: ${robot.selections.grip}
        ranges: {pos_x: [0.4, 0.6], pos_y: [-0.25, 0.25], pos_z: [0.25, 0.5], roll: [3.14159, 3.14159]}

  observations:
    policy:
      terms:
        joint_pos: {func: tenonlab.mdp.joint_pos_rel}
        joint_vel: {func: tenonlab.mdp.joint_vel_rel}
        object_position: {func: tenonlab.mdp.object_position_in_robot_root_frame}
        object_in_hand: {func: tenonlab.mdp.object_position_in_robot_root_frame, params: {robot_cfg: "${task.hand}"}}
        goal: {func: tenonlab.mdp.pose_command_error, params: {command_name: object_pose, asset_cfg: "${task.hand}"}}
        actions: {func: tenonlab.mdp.last_action}

  events:
    reset_object_position:
      func: tenonlab.mdp.reset_root_state_uniform
      mode: reset
      params: {asset_cfg: {name: object}, pose_range: {x: [-0.1, 0.1], y: [-0.25, 0.25]}, velocity_range: {}}

  rewards:
    reaching_object:
      func: tenonlab_tasks.manipulation.object_ee_distance
      weight: 2.0
      params: {std: 0.3, ee_cfg: "${task.hand}"}
    reaching_object_fine_grained:
      func: tenonlab_tasks.manipulation.object_ee_distance
      weight: 2.0
      params: {std: 0.04, ee_cfg: "${task.hand}"}
    lifting_object: {func: tenonlab_tasks.manipulation.object_lift, weight: 5.0, params: {height: 0.04}}
    object_goal_tracking:
      func: tenonlab_tasks.manipulation.object_goal_distance
      weight: 8.0
      params: {std: 0.3, command_name: object_pose}
    object_goal_tracking_fine_grained:
      func: tenonlab_tasks.manipulation.object_goal_distance
      weight: 5.0
      params: {std: 0.05, command_name: object_pose}
    hand_down:
      func: tenonlab.mdp.orientation_command_error
      weight: -1.0
      params: {command_name: object_pose, asset_cfg: "${task.hand}"}
    action_l2: {func: tenonlab.mdp.action_l2, weight: -0.02}

  terminations:
    time_out: {func: tenonlab.mdp.time_out, time_out: true}

  metrics:
    success:
      func: tenonlab_tasks.manipulation.object_reached_goal
      reduce: last
      params: {command_name: object_pose, threshold: 0.03}
    position_error:
      func: tenonlab_tasks.manipulation.object_goal_error
      reduce: last
      lower_is_better: true
      params: {command_name: object_pose}

  evaluation: {episodes: 256, headline: success}
  view: {look_at: robot, zoom: 0.85}
