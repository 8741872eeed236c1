# @package _global_
# How a policy is learned under task.protocol=realistic. A new run merges this file after its task, and before its recipe.
# The world is not here: it follows task.protocol, also in a stored run.
max_iterations: 40
warm_start:
  iterations: 36
  epochs: 20
  rollouts_kept: 20
  teacher: {func: tenonlab_tasks.assembly.scripted.wobble_teacher.WobbleTeacher, params: null}
anneal: {iterations: 40, final_std: 0.05}

task:
  turns_per_second: 1.2  # the wobble's strokes, there and back

  scene:
    components:
      tare: {func: tenonlab_tasks.assembly.mdp.skill_state.WristTare, params: {samples: 6}}
      touch: null
      grip_estimator: {func: tenonlab_tasks.assembly.mdp.search_state.GripEstimator}
      progress: {func: tenonlab_tasks.assembly.mdp.search_state.ProgressTracker}
      hole_filter: {func: tenonlab_tasks.assembly.mdp.search_state.HoleFilter}
      hole_estimator: {func: tenonlab_tasks.assembly.mdp.search_state.HoleEstimator}
      verdict: {func: tenonlab_tasks.assembly.mdp.search_state.HoleSeatDetector}

  actions:
    plug: null
    wobble:
      func: tenonlab_tasks.assembly.mdp.wobble_action.WobbleAction
      params: {strokes_per_second: "${task.turns_per_second}", max_force: "${task.max_force}"}

  observations:
    policy:
      terms:
        pose: null
        shift: null
        wrench: null
        touch: null
        search: null
        hole: {func: tenonlab_tasks.assembly.mdp.search_observations.hole_belief}
        servo: {func: tenonlab_tasks.assembly.mdp.search_observations.servo_state}
        contact: {func: tenonlab_tasks.assembly.mdp.search_observations.contact_state}
        part: {func: tenonlab_tasks.assembly.mdp.search_observations.PartShape}

  rewards:
    force: {func: tenonlab_tasks.assembly.mdp.rewards.excess_force, weight: -0.5, params: {max_force: "${task.max_force}"}}

  curriculum: {start_height: null}  # The wrist is tared in the open.

  evaluation:
    overrides:  # As the task's, less the verdict, which this scene has already.
      - "task.metrics.wrong_verdict={func: tenonlab_tasks.assembly.mdp.metrics.WrongVerdict, reduce: max, lower_is_better: true}"
      - "task.metrics.missed_verdict={func: tenonlab_tasks.assembly.mdp.metrics.missed_verdict, reduce: last, lower_is_better: true}"
    baselines:
      scripted: {func: tenonlab_tasks.assembly.scripted.wobble_spiral.WobbleSpiral, params: null}

agent:
  actor: {hidden_dims: [128, 128, 64], activation: relu}  # The teacher is piecewise linear.
  algorithm: {gamma: 0.98, learning_rate: 5.0e-5, desired_kl: 0.005}
