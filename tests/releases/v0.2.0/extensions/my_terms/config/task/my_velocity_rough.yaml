# @package _global_
# A quadruped with real motors follows velocity commands over stairs, boxes and slopes. It is task=velocity, with these changes.
defaults:
  - velocity
  - override /robot: anymal_c_real
  - _self_

max_iterations: 700
anneal: {iterations: 600, final_std: 0.12}  # Left to PPO, the noise grows until it topples the walker.
agent:
  average_iterations: 30
  # Normalised, the noise of the scan's 187 values would drown the other 50. They have scales instead.
  actor: {obs_normalization: false, distribution_cfg: {init_std: 0.35}}
  critic: {obs_normalization: false}

task:
  name: my_velocity_rough
  gym_id: My-Velocity-Rough-AnymalC-v0
  gait_frequency: 1.5

  terrains:
    training:
      num_rows: 5  # few, since an env has only some twenty episodes in which to climb them
      max_init_terrain_level: 1
      sub_terrains:
        stairs_down: {type: pyramid_stairs, proportion: 0.15, step_height_range: [0.04, 0.17], platform_width: 2.2}
        stairs_up: {type: pyramid_stairs_inv, proportion: 0.35, step_height_range: [0.04, 0.17], platform_width: 2.2}
        boxes: {type: random_grid, proportion: 0.3, grid_height_range: [0.03, 0.14]}
        noise: {type: random_uniform, proportion: 0.05, noise_range: [0.02, 0.1]}
        slope_down: {type: pyramid_slope, proportion: 0.05, slope_range: [0.1, 0.4]}
        slope_up: {type: pyramid_slope_inv, proportion: 0.05, slope_range: [0.1, 0.4]}
        waves: {type: wave, proportion: 0.05, amplitude_range: [0.02, 0.15]}
    test:  # A walker begins in the middle, so it goes down a pyramid and up an inverted one.
      num_rows: 8
      num_cols: 8
      sub_terrains:
        stairs_down: {type: pyramid_stairs, step_height_range: [0.12, 0.12]}
        stairs_up: {type: pyramid_stairs_inv, step_height_range: [0.12, 0.12]}
        boxes: {type: random_grid, grid_height_range: [0.1, 0.1]}
        slope_down: {type: pyramid_slope, proportion: 0.5, slope_range: [0.3, 0.3]}
        slope_up: {type: pyramid_slope_inv, proportion: 0.5, slope_range: [0.3, 0.3]}

  scene:
    terrain: ${task.terrains.training}
    components:
      height_scanner:
        func: tenonlab.sim.sensors.HeightScanner
        params: {size: [1.6, 1.0], resolution: 0.1}

  commands:
    base_velocity:
      resampling_time_range: [8.0, 12.0]
      params:  # At a steady yaw rate it would circle on the platform, and meet no stairs.
        heading_command: true
        rel_heading_envs: 0.85
        ranges: {lin_vel_y: [-0.5, 0.5]}

  observations:
    policy:
      terms:
        base_lin_vel: {scale: 3.0}
        base_ang_vel: {scale: 1.5}
        projected_gravity: {scale: 5.0}
        velocity_commands: {scale: 3.0}
        joint_pos: {scale: 5.0}
        joint_vel: {scale: 0.35}
        actions: {scale: 1.5}
        gait_clock: {scale: 3.0}
        height_scan:
          func: tenonlab.mdp.height_scan
          params: {sensor_cfg: {name: height_scanner}}
          noise: {n_min: -0.1, n_max: 0.1}
          clip: [-1.0, 1.0]
          scale: 2.5

  events:
    motor_limits:
      func: tenonlab.mdp.randomize_motor_limits
      mode: startup
      params: {saturation_effort_distribution_params: [0.9, 1.0], velocity_limit_distribution_params: [0.9, 1.0]}
    push_robot: {interval_range_s: [3.0, 10.0]}

  rewards:
    trot_support: null
    trot_lift: null
    gait_support:
      func: tenonlab_tasks.locomotion.GaitSupport
      weight: 2.5
      params:
        sensor_cfg: {name: contact_forces, body_names: "${robot.selections.feet}"}
        command_name: base_velocity
        frequency: ${task.gait_frequency}
    gait_lift:
      func: tenonlab_tasks.locomotion.GaitLift
      weight: 2.5
      params:
        asset_cfg: {body_names: "${robot.selections.feet}"}
        command_name: base_velocity
        frequency: ${task.gait_frequency}
        height: 0.12
        std: 0.14
    fall: {weight: -500.0}
    ang_vel_xy_l2: {weight: -0.2}
    flat_orientation_l2: {weight: -8.0}
    trunk_height_l2: {weight: -20.0, params: {share: 0.82}}
    lin_vel_error: {weight: -3.5}
    ang_vel_error: {weight: -1.5}

  training_terminations:
    tilted: {params: {limit_angle: 0.7}}
    sunk: null
    restart: null
    crossed: {func: tenonlab.mdp.far_from_origin, time_out: true, params: {distance: 4.0}}

  curriculum:
    terrain_levels: {func: tenonlab.mdp.terrain_levels_vel}

  metrics:
    crossed: {func: tenonlab_tasks.locomotion.crossed, reduce: max, params: {distance: 4.0}}

  evaluation:
    headline: crossed
    lower_is_better: false
    overrides:
      - task.scene.terrain=\${task.terrains.test}
      - "task.commands.base_velocity.resampling_time_range=[20.0, 20.0]"
      - "task.commands.base_velocity.params={heading_command: false, rel_standing_envs: 0.0}"
      - "task.commands.base_velocity.params.ranges={lin_vel_x: [0.5, 1.0], lin_vel_y: [0.0, 0.0], ang_vel_z: [0.0, 0.0]}"
      - "task.terminations.crossed={func: tenonlab.mdp.far_from_origin, time_out: true, params: {distance: 4.0}}"
