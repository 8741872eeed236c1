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
num_envs: 40
max_iterations: 32
mastery:
  level: 0.995
  episodes: 500
  max_iterations: 40
stop_at: null
run_dir: null
resume: null
accept_changed_files: false
checkpoint: null
init_at_random_ep_len: true
profile: false
warm_start:
  iterations: 30
  teacher:
    func: tenonlab_tasks.assembly.scripted.teacher.PrivilegedTeacher
    params:
      turns_per_second: 1.4
  rollouts_kept: 10
  epochs: 10
distillation: null
anneal:
  iterations: 40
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
  mirror: []
  average_iterations: 1
  num_steps_per_env: 16
  save_interval: 50
  logger: tensorboard
  obs_groups:
    actor:
    - policy
    critic:
    - policy
    - critic
  actor:
    class_name: MLPModel
    hidden_dims:
    - 48
    - 24
    activation: elu
    obs_normalization: true
    distribution_cfg:
      class_name: GaussianDistribution
      init_std: 0.14
  critic:
    class_name: MLPModel
    hidden_dims:
    - 8
    activation: elu
    obs_normalization: true
  algorithm:
    class_name: PPO
    num_learning_epochs: 5
    num_mini_batches: 4
    clip_param: 0.2
    gamma: 0.96
    lam: 0.9
    value_loss_coef: 1.0
    entropy_coef: 0.0
    learning_rate: 0.0002
    schedule: adaptive
    desired_kl: 0.02
    max_grad_norm: 1.0
    use_clipped_value_loss: false
robot:
  model: package://tenonlab_tasks/robots/franka.xml
  joint_pos:
    panda_joint2: 0.3
    panda_joint4: -1.9
    panda_joint6: 2.2
    panda_joint7: 0.7854
  gravity_compensation: true
  impedance:
    site: fingertip
    stiffness:
    - 3000.0
    - 50.0
    damping:
    - 220.0
    - 4.0
  selections:
    hand: panda_hand
    fingers:
    - panda_leftfinger
    - panda_rightfinger
task:
  assembly_id: round_peg
  assets_dir: null
  units: m
  axis: +z
  density: null
  mass: null
  mate:
    type: null
    pitch: null
  socket:
    pos:
    - 0.6
    - 0.0
    - 0.1935
    rpy_degrees:
    - 0.0
    - 0.0
    - 0.0
  fixtures: {}
  grasp: null
  decimation: 8
  episode_length_s: 5.0
  scale_rewards_by_dt: false
  physics:
    timestep: 0.008333333333333333
    integrator: discrete
  scene:
    entities:
      robot:
        model: package://tenonlab_tasks/robots/franka.xml
        joint_pos:
          panda_joint2: 0.3
          panda_joint4: -1.9
          panda_joint6: 2.2
          panda_joint7: 0.7854
        gravity_compensation: true
        impedance:
          site: fingertip
          stiffness:
          - 3000.0
          - 50.0
          damping:
          - 220.0
          - 4.0
        selections:
          hand: panda_hand
          fingers:
          - panda_leftfinger
          - panda_rightfinger
    components:
      parts:
        func: tenonlab_tasks.assembly.cell.parts.Parts
        params:
          assembly_id: round_peg
          assets_dir: null
          units: m
          axis: +z
          density: null
          mass: null
          mate:
            type: null
            pitch: null
          friction: 0.6
          site: fingertip
          fingers:
          - panda_leftfinger
          - panda_rightfinger
          fixtures: {}
          grasp: null
          reset:
            socket_pos:
            - 0.6
            - 0.0
            - 0.1935
            socket_rpy_degrees:
            - 0.0
            - 0.0
            - 0.0
            socket_spread: 0.05
            socket_yaw_degrees:
            - 0.0
            - 10.0
            clearance:
            - 0.005
            - 0.015
            spread: 0.01
            protocol: standard
            protocols:
              standard:
                goal_std: 0.001
              hard:
                goal_std: 0.002
                goal_yaw_degrees: 5.0
                grasp_shift: 0.001
                grasp_tilt_degrees: 2.0
          symmetry: null
          tolerances:
            sideways: null
            depth: null
            tilt_degrees: null
            yaw_degrees: null
      sensor_model:
        func: tenonlab_tasks.assembly.mdp.sensor_model.SensorModel
      tare: null
      pose_estimator:
        func: tenonlab_tasks.assembly.mdp.skill_state.PoseEstimator
      descent:
        func: tenonlab_tasks.assembly.mdp.skill_state.DescentTracker
      touch:
        func: tenonlab_tasks.assembly.mdp.skill_state.ContactMemory
  actions:
    plug:
      func: tenonlab_tasks.assembly.mdp.actions.PlugStepAction
      params:
        position_step:
        - 0.004
        - 0.004
        - 0.01
        rotation_step:
        - 0.035
        - 0.035
        - 0.07
        straighten: 0.5
  events:
    reset_parts:
      func: tenonlab_tasks.assembly.mdp.events.ResetParts
      mode: reset
      params:
        socket_pos:
        - 0.6
        - 0.0
        - 0.1935
        socket_rpy_degrees:
        - 0.0
        - 0.0
        - 0.0
        socket_spread: 0.05
        socket_yaw_degrees:
        - 0.0
        - 10.0
        clearance:
        - 0.005
        - 0.015
        spread: 0.01
        protocol: standard
        protocols:
          standard:
            goal_std: 0.001
          hard:
            goal_std: 0.002
            goal_yaw_degrees: 5.0
            grasp_shift: 0.001
            grasp_tilt_degrees: 2.0
  terminations:
    time_out:
      func: tenonlab.mdp.time_out
      time_out: true
  view:
    look_at: insertion
    azimuth: 160.0
    elevation: 22.0
    zoom: 0.85
    opacity:
      socket: 0.35
      .*finger: 0.2
      .*hand: 0.2
  demonstrations: null
  rewards:
    imitation:
      func: tenonlab_tasks.assembly.mdp.rewards.SoftDTWReward
      weight: 0.03
      params:
        demonstrations: null
        window: 10
        gamma: 0.0
        length_scale: 0.01
    distance_field:
      func: tenonlab_tasks.assembly.mdp.rewards.DistanceFieldReward
      weight: 0.1
    success:
      func: tenonlab_tasks.assembly.mdp.success.seated
      weight: 0.1
  name: assembly
  gym_id: Tenon-Assembly-Franka-v0
  protocol: standard
  realism: {}
  max_force: 30.0
  symmetry: null
  tolerances:
    sideways: null
    depth: null
    tilt_degrees: null
    yaw_degrees: null
  variant:
    func: tenonlab_tasks.assembly.realism.protocol_terms
    params:
      protocol: standard
      realism: {}
      max_force: 30.0
      episode_lengths_s:
        realistic: 10.0
  episode_lengths_s:
    realistic: 10.0
  turns_per_second: 1.4
  observations:
    policy:
      terms:
        pose:
          func: tenonlab_tasks.assembly.mdp.actor_observations.estimated_pose
        shift:
          func: tenonlab_tasks.assembly.mdp.actor_observations.estimated_shift
        wrench:
          func: tenonlab_tasks.assembly.mdp.actor_observations.wrist_wrench
        touch:
          func: tenonlab_tasks.assembly.mdp.actor_observations.contact_features
        search:
          func: tenonlab_tasks.assembly.mdp.actor_observations.search_state
          params:
            turns_per_second: 1.4
    critic:
      terms:
        true_pose:
          func: tenonlab_tasks.assembly.mdp.critic_observations.true_pose
  training_terminations:
    settled:
      func: tenonlab_tasks.assembly.mdp.terminations.settled
      time_out: true
      params:
        mean_seconds: 0.4
  curriculum:
    start_height:
      func: tenonlab_tasks.assembly.mdp.curricula.StartHeightCurriculum
      params:
        event_name: reset_parts
        up: 0.25
        down: 0.05
  metrics:
    seated:
      func: tenonlab_tasks.assembly.mdp.success.seated
      reduce: last
    engaged:
      func: tenonlab_tasks.assembly.mdp.success.engaged
      reduce: max
    seconds_to_seat:
      func: tenonlab_tasks.assembly.mdp.metrics.SecondsToSeat
      reduce: last
      given: seated
    peak_force:
      func: tenonlab_tasks.assembly.mdp.metrics.peak_force
      reduce: max
  evaluation:
    episodes: 16
    headline: seated
    overrides:
    - task.scene.components.verdict.func=tenonlab_tasks.assembly.mdp.skill_state.SeatDetector
    - 'task.metrics.wrong_verdict={func: tenonlab_tasks.assembly.mdp.metrics.WrongVerdict,
      reduce: max}'
    - 'task.metrics.missed_verdict={func: tenonlab_tasks.assembly.mdp.metrics.missed_verdict,
      reduce: last}'
    watchers:
      plot:
        func: tenonlab_tasks.assembly.evaluation.plot.EvaluationPlot
        params:
          demonstrations: null
    reports:
      page:
        func: tenonlab_tasks.assembly.report.writer.AssemblyReport
        params:
          titles:
            scripted: spiral
    baselines:
      scripted:
        func: tenonlab_tasks.assembly.scripted.baseline.SpiralSearch
        params:
          turns_per_second: 1.4
          protocol: standard
          tunings:
            standard:
              radius:
              - 0.0004
              - 0.0037
              sweep_seconds: 2.0
              press: 0.002
              gain: 1.3
              lean_degrees: 1.3
              twist_degrees: 0.5
            hard:
              radius:
              - 0.0001
              - 0.0066
              sweep_seconds: 3.1
              press: 0.0033
              gain: 1.3
              lean_degrees: 2.7
              twist_degrees: 4.0
        report:
        - seated
  skill_exporter:
    func: tenonlab_tasks.assembly.export.exporter.SkillExporter
