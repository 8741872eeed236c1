# @package _global_
# A Franka seats the plug that it holds in a socket whose place it knows only roughly.
defaults:
  - /robot: franka
  - /term/plug_and_socket
  - /term/soft_dtw
  - /term/nan_guard
  - _self_

num_envs: 128
max_iterations: null
mastery: {level: 0.995, episodes: 500, max_iterations: 40}
warm_start:
  iterations: 20
  teacher:
    func: tenonlab_tasks.assembly.scripted.teacher.PrivilegedTeacher
    params: {turns_per_second: "${task.turns_per_second}"}
anneal: {iterations: 40, final_std: 0.1}

task:
  name: assembly
  gym_id: Tenon-Assembly-Franka-v0
  protocol: standard  # or hard, or realistic
  realism: {}         # changes to the realistic protocol; docs/realism.md lists the keys
  max_force: 30.0     # N that the part can bear
  symmetry: null      # how many yaws fit alike, none, continuous or auto. null: the part's own, or auto
  tolerances:         # of `seated`. null: the part's own, or the value beside it
    sideways: null      # 0.002 m
    depth: null         # [-0.006, 0.002] m above the seat; one number is as much each way
    tilt_degrees: null  # 3
    yaw_degrees: null   # 10
  variant:            # adds the protocol's terms
    func: tenonlab_tasks.assembly.realism.protocol_terms
    params:
      protocol: ${task.protocol}
      realism: ${task.realism}
      max_force: ${task.max_force}
      episode_lengths_s: ${task.episode_lengths_s}
  episode_lengths_s: {realistic: 10.0}  # by protocol; any other has 5 s
  episode_length_s: ${oc.select:task.episode_lengths_s.${task.protocol},5.0}
  turns_per_second: 1.4  # of the actor's clock, its teacher and the spiral

  scene:
    components:
      parts: {params: {symmetry: "${task.symmetry}", tolerances: "${task.tolerances}"}}
      descent: {func: tenonlab_tasks.assembly.mdp.skill_state.DescentTracker}
      touch: {func: tenonlab_tasks.assembly.mdp.skill_state.ContactMemory}

  events:
    reset_parts:
      params:
        clearance: [0.005, 0.015]  # m above the rim at the start
        spread: 0.01
        protocol: ${task.protocol}
        protocols:
          standard: {goal_std: 0.001}
          hard: {goal_std: 0.002, goal_yaw_degrees: 5.0, grasp_shift: 0.001, grasp_tilt_degrees: 2.0}

  observations:
    policy:  # from the readings alone
      terms:
        pose: {func: tenonlab_tasks.assembly.mdp.actor_observations.estimated_pose}
        shift: {func: tenonlab_tasks.assembly.mdp.actor_observations.estimated_shift}
        wrench: {func: tenonlab_tasks.assembly.mdp.actor_observations.wrist_wrench}
        touch: {func: tenonlab_tasks.assembly.mdp.actor_observations.contact_features}
        search:
          func: tenonlab_tasks.assembly.mdp.actor_observations.search_state
          params: {turns_per_second: "${task.turns_per_second}"}
    critic:  # privileged; read together with the policy's group
      terms:
        true_pose: {func: tenonlab_tasks.assembly.mdp.critic_observations.true_pose}

  rewards:  # term/soft_dtw.yaml adds `imitation`
    distance_field: {func: tenonlab_tasks.assembly.mdp.rewards.DistanceFieldReward, weight: 0.1}
    success: {func: tenonlab_tasks.assembly.mdp.success.seated, weight: 0.1}

  training_terminations:
    settled: {func: tenonlab_tasks.assembly.mdp.terminations.settled, time_out: true, params: {mean_seconds: 0.4}}

  curriculum:
    start_height:
      func: tenonlab_tasks.assembly.mdp.curricula.StartHeightCurriculum
      params: {event_name: reset_parts, up: 0.25, down: 0.05}

  metrics:
    seated: {func: tenonlab_tasks.assembly.mdp.success.seated, reduce: last}
    engaged: {func: tenonlab_tasks.assembly.mdp.success.engaged, reduce: max, lower_is_better: false}
    seconds_to_seat: {func: tenonlab_tasks.assembly.mdp.metrics.SecondsToSeat, reduce: last, given: seated, lower_is_better: true}
    peak_force: {func: tenonlab_tasks.assembly.mdp.metrics.peak_force, reduce: max, lower_is_better: true}

  evaluation:
    episodes: 256
    headline: seated
    overrides:  # The skill's own verdict is scored here, since training has no use for it.
      - task.scene.components.verdict.func=tenonlab_tasks.assembly.mdp.skill_state.SeatDetector
      - "task.metrics.wrong_verdict={func: tenonlab_tasks.assembly.mdp.metrics.WrongVerdict, reduce: max, lower_is_better: true}"
      - "task.metrics.missed_verdict={func: tenonlab_tasks.assembly.mdp.metrics.missed_verdict, reduce: last, lower_is_better: true}"
    watchers:
      plot:
        func: tenonlab_tasks.assembly.evaluation.plot.EvaluationPlot
        params: {demonstrations: "${task.demonstrations}"}
    reports:
      page: {func: tenonlab_tasks.assembly.report.writer.AssemblyReport, params: {titles: {scripted: spiral}}}
    baselines:
      scripted:
        func: tenonlab_tasks.assembly.scripted.baseline.SpiralSearch
        params:
          turns_per_second: ${task.turns_per_second}
          protocol: ${task.protocol}
          tunings:
            standard: {radius: [0.0004, 0.0037], sweep_seconds: 2.0, press: 0.002, gain: 1.3, lean_degrees: 1.3, twist_degrees: 0.5}
            hard: {radius: [0.0001, 0.0066], sweep_seconds: 3.1, press: 0.0033, gain: 1.3, lean_degrees: 2.7, twist_degrees: 4.0}
        report: [seated]

  skill_exporter: {func: tenonlab_tasks.assembly.export.exporter.SkillExporter}

agent:
  num_steps_per_env: 16
  obs_groups: {actor: [policy], critic: [policy, critic]}
  actor: {hidden_dims: [128, 64], distribution_cfg: {init_std: 0.14}}
  critic: {hidden_dims: [128, 64]}
  algorithm: {gamma: 0.96, lam: 0.9, entropy_coef: 0.0, learning_rate: 2.0e-4, desired_kl: 0.02}
