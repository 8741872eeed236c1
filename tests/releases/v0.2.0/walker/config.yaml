format_version: 1
guard:
  mode: contain
  limit: 1000000.0
  poll_interval: 100
  max_fault_rate: 0.001
  burst: null
  history: 32
  max_dumps: 10
seed: 0
num_envs: 12
max_iterations: 10
mastery: null
stop_at: null
run_dir: null
resume: null
accept_changed_files: false
checkpoint: null
init_at_random_ep_len: true
profile: false
warm_start:
  iterations: 0
  teacher: null
  rollouts_kept: 10
  epochs: 10
distillation: null
anneal:
  iterations: 0
  final_std: 0.1
sim:
  backend: cpu
  device: null
  threads: null
  solver: newton
  iterations: 20
  ls_iterations: 20
  tolerance: 1.0e-06
  memory: null
agent:
  mirror:
  - left_right
  - front_back
  average_iterations: 10
  num_steps_per_env: 16
  save_interval: 50
  logger: tensorboard
  obs_groups:
    actor:
    - policy
    critic:
    - critic
  actor:
    class_name: MLPModel
    hidden_dims:
    - 16
    activation: elu
    obs_normalization: true
    distribution_cfg:
      class_name: GaussianDistribution
      init_std: 0.4
  critic:
    class_name: MLPModel
    hidden_dims:
    - 8
    activation: elu
    obs_normalization: true
  algorithm:
    class_name: PPO
    num_learning_epochs: 4
    num_mini_batches: 4
    clip_param: 0.3
    gamma: 0.98
    lam: 0.9
    value_loss_coef: 1.0
    entropy_coef: 0.005
    learning_rate: 0.001
    schedule: adaptive
    desired_kl: 0.06
    max_grad_norm: 1.0
    use_clipped_value_loss: false
robot:
  model: package://tenonlab_tasks/robots/anymal_c.xml
  floating: true
  pos:
  - 0.0
  - 0.0
  - 0.6
  joint_pos:
    .F_HFE: 0.4
    .H_HFE: -0.4
    .F_KFE: -0.8
    .H_KFE: 0.8
  soft_joint_pos_limit_factor: 0.95
  actuators:
    legs:
      joint_names: .*_(HAA|HFE|KFE)
      stiffness: 120.0
      damping: 3.0
      effort_limit: 80.0
      armature: 0.05
  selections:
    feet: .*_FOOT
    thighs: .*_THIGH
    trunk: base
task:
  name: velocity
  gym_id: Tenon-Velocity-Flat-AnymalC-v0
  decimation: 4
  episode_length_s: 1.0
  gait_frequency: 1.8
  physics:
    timestep: 0.005
  scene:
    ground: {}
    entities:
      robot:
        model: package://tenonlab_tasks/robots/anymal_c.xml
        floating: true
        pos:
        - 0.0
        - 0.0
        - 0.6
        joint_pos:
          .F_HFE: 0.4
          .H_HFE: -0.4
          .F_KFE: -0.8
          .H_KFE: 0.8
        soft_joint_pos_limit_factor: 0.95
        actuators:
          legs:
            joint_names: .*_(HAA|HFE|KFE)
            stiffness: 120.0
            damping: 3.0
            effort_limit: 80.0
            armature: 0.05
        selections:
          feet: .*_FOOT
          thighs: .*_THIGH
          trunk: base
    components:
      contact_forces:
        func: tenonlab.sim.sensors.contact.ContactSensor
        params:
          body_names:
          - .*_FOOT
          - .*_THIGH
          - base
  actions:
    joint_pos:
      func: tenonlab.mdp.JointPositionAction
      params:
        scale: 0.5
  commands:
    base_velocity:
      func: tenonlab.mdp.UniformVelocityCommand
      resampling_time_range:
      - 1.0
      - 4.0
      params:
        ranges:
          lin_vel_x:
          - -1.0
          - 1.0
          lin_vel_y:
          - -1.0
          - 1.0
          ang_vel_z:
          - -1.0
          - 1.0
        rel_standing_envs: 0.05
  observations:
    policy:
      enable_corruption: true
      terms:
        base_lin_vel:
          func: tenonlab.mdp.base_lin_vel
          noise:
            n_min: -0.1
            n_max: 0.1
        base_ang_vel:
          func: tenonlab.mdp.base_ang_vel
          noise:
            n_min: -0.2
            n_max: 0.2
        projected_gravity:
          func: tenonlab.mdp.projected_gravity
          noise:
            n_min: -0.05
            n_max: 0.05
        velocity_commands:
          func: tenonlab.mdp.generated_commands
          params:
            command_name: base_velocity
        joint_pos:
          func: tenonlab.mdp.joint_pos_rel
          noise:
            n_min: -0.01
            n_max: 0.01
        joint_vel:
          func: tenonlab.mdp.joint_vel_rel
          noise:
            n_min: -1.5
            n_max: 1.5
        actions:
          func: tenonlab.mdp.last_action
        gait_clock:
          func: tenonlab.mdp.gait_clock
          params:
            command_name: base_velocity
            frequency: 1.8
    critic:
      terms:
        base_lin_vel:
          func: tenonlab.mdp.base_lin_vel
          noise:
            n_min: -0.1
            n_max: 0.1
        base_ang_vel:
          func: tenonlab.mdp.base_ang_vel
          noise:
            n_min: -0.2
            n_max: 0.2
        projected_gravity:
          func: tenonlab.mdp.projected_gravity
          noise:
            n_min: -0.05
            n_max: 0.05
        velocity_commands:
          func: tenonlab.mdp.generated_commands
          params:
            command_name: base_velocity
        joint_pos:
          func: tenonlab.mdp.joint_pos_rel
          noise:
            n_min: -0.01
            n_max: 0.01
        joint_vel:
          func: tenonlab.mdp.joint_vel_rel
          noise:
            n_min: -1.5
            n_max: 1.5
        actions:
          func: tenonlab.mdp.last_action
        gait_clock:
          func: tenonlab.mdp.gait_clock
          params:
            command_name: base_velocity
            frequency: 1.8
  events:
    physics_material:
      func: tenonlab.mdp.randomize_rigid_body_material
      mode: startup
      params:
        static_friction_range:
        - 0.4
        - 1.25
    base_mass:
      func: tenonlab.mdp.randomize_rigid_body_mass
      mode: startup
      params:
        asset_cfg:
          body_names: base
        mass_distribution_params:
        - 0.8
        - 1.25
        operation: scale
        distribution: log_uniform
    base_com:
      func: tenonlab.mdp.randomize_rigid_body_com
      mode: startup
      params:
        asset_cfg:
          body_names: base
        com_range:
          x:
          - -0.05
          - 0.05
          'y':
          - -0.05
          - 0.05
          z:
          - -0.01
          - 0.01
    reset_base:
      func: tenonlab.mdp.reset_root_state_uniform
      mode: reset
      params:
        pose_range:
          x:
          - -0.5
          - 0.5
          'y':
          - -0.5
          - 0.5
          yaw:
          - -3.14
          - 3.14
        velocity_range:
          x:
          - -0.5
          - 0.5
          'y':
          - -0.5
          - 0.5
          z:
          - -0.5
          - 0.5
          roll:
          - -0.5
          - 0.5
          pitch:
          - -0.5
          - 0.5
          yaw:
          - -0.5
          - 0.5
    reset_robot_joints:
      func: tenonlab.mdp.reset_joints_by_scale
      mode: reset
      params:
        position_range:
        - 0.5
        - 1.5
    push_robot:
      func: tenonlab.mdp.push_by_setting_velocity
      mode: interval
      interval_range_s:
      - 10.0
      - 15.0
      params:
        velocity_range:
          x:
          - -0.5
          - 0.5
          'y':
          - -0.5
          - 0.5
  rewards:
    track_lin_vel_xy_exp:
      func: tenonlab.mdp.track_lin_vel_xy_exp
      weight: 3.0
      params:
        command_name: base_velocity
        std: 0.5
    track_ang_vel_z_exp:
      func: tenonlab.mdp.track_ang_vel_z_exp
      weight: 1.5
      params:
        command_name: base_velocity
        std: 0.5
    lin_vel_error:
      func: tenonlab_tasks.locomotion.lin_vel_error
      weight: -2.5
      params:
        command_name: base_velocity
    ang_vel_error:
      func: tenonlab_tasks.locomotion.ang_vel_error
      weight: -2.5
      params:
        command_name: base_velocity
    trot_support:
      func: tenonlab_tasks.locomotion.TrotSupport
      weight: 3.0
      params:
        sensor_cfg:
          name: contact_forces
          body_names: .*_FOOT
        command_name: base_velocity
        frequency: 1.8
    trot_lift:
      func: tenonlab_tasks.locomotion.TrotLift
      weight: 2.5
      params:
        asset_cfg:
          body_names: .*_FOOT
        command_name: base_velocity
        frequency: 1.8
        height: 0.12
        std: 0.1
    feet_air_time:
      func: tenonlab.mdp.feet_air_time
      weight: 2.0
      params:
        sensor_cfg:
          name: contact_forces
          body_names: .*_FOOT
        command_name: base_velocity
        threshold: 0.15
    undesired_contacts:
      func: tenonlab.mdp.undesired_contacts
      weight: -1.0
      params:
        sensor_cfg:
          name: contact_forces
          body_names: .*_THIGH
        threshold: 1.0
    fall:
      func: tenonlab.mdp.is_terminated
      weight: -300.0
    lin_vel_z_l2:
      func: tenonlab.mdp.lin_vel_z_l2
      weight: -1.0
    ang_vel_xy_l2:
      func: tenonlab.mdp.ang_vel_xy_l2
      weight: -0.1
    flat_orientation_l2:
      func: tenonlab.mdp.flat_orientation_l2
      weight: -20.0
    trunk_height_l2:
      func: tenonlab_tasks.locomotion.trunk_height_l2
      weight: -30.0
      params:
        share: 0.82
    joint_deviation_l1:
      func: tenonlab.mdp.joint_deviation_l1
      weight: -0.05
    dof_torques_l2:
      func: tenonlab.mdp.joint_torques_l2
      weight: -1.0e-05
    action_rate_l2:
      func: tenonlab.mdp.action_rate_l2
      weight: -0.02
  terminations:
    time_out:
      func: tenonlab.mdp.time_out
      time_out: true
    base_contact:
      func: tenonlab.mdp.illegal_contact
      params:
        sensor_cfg:
          name: contact_forces
          body_names: base
        threshold: 1.0
  training_terminations:
    tilted:
      func: tenonlab.mdp.bad_orientation
      params:
        limit_angle: 0.6
    sunk:
      func: tenonlab.mdp.root_height_below_minimum
      params:
        minimum_height: 0.28
    restart:
      func: tenonlab.mdp.random_time_out
      time_out: true
      params:
        mean_seconds: 4.0
  metrics:
    lin_vel_error:
      func: tenonlab_tasks.locomotion.lin_vel_error
      params:
        command_name: base_velocity
    ang_vel_error:
      func: tenonlab_tasks.locomotion.ang_vel_error
      params:
        command_name: base_velocity
    fall_rate:
      func: tenonlab.mdp.is_terminated
      reduce: last
  evaluation:
    episodes: 8
    headline: lin_vel_error
    lower_is_better: true
    overrides:
    - task.commands.base_velocity.resampling_time_range=[10.0, 10.0]
  view:
    look_at: robot
    elevation: 25.0
    zoom: 0.85
