# @package _global_
# What assembly and disassembly share: the parts in the scene, the action, and the socket's placement.
task:
  assembly_id: round_peg  # a built-in part, a quoted id such as "00015", a folder, FILE:PLUG, a list of these, or all
  assets_dir: null        # null: TENONLAB_ASSETS, then the cache
  units: m                # of a part whose files and assembly.yaml state none
  axis: +z                # the way the plug leaves; likewise
  density: null           # kg/m³ of the plug. null: the part's own, or 1200
  mass: null              # kg of the plug, in place of its density
  mate:                   # of a part whose assembly.yaml states none
    type: null            # straight, thread or bayonet. null: straight, or a built-in part's own
    pitch: null           # m, of a thread. null: as the meshes show it
  socket:
    pos: [0.6, 0.0, 0.1935]       # m: the seat of the plug's lower end, give or take socket_spread
    rpy_degrees: [0.0, 0.0, 0.0]  # about the world's x, y and z; at zero it opens upwards
  fixtures: {}            # by name: {size: [X, Y, Z], pos: [X, Y, Z]} or {mesh: FILE}; see docs/cell.md
  grasp: null             # {pos: [X, Y, Z], yaw_degrees: 0} from the seat. null: search for one

  decimation: 8           # 15 Hz
  episode_length_s: 5.0
  scale_rewards_by_dt: false
  physics:
    timestep: 0.008333333333333333
    integrator: discrete

  scene:
    entities:
      robot: ${robot}
    components:  # each reads those before it
      parts:     # the true state
        func: tenonlab_tasks.assembly.cell.parts.Parts
        params:
          assembly_id: ${task.assembly_id}
          assets_dir: ${task.assets_dir}
          units: ${task.units}
          axis: ${task.axis}
          density: ${task.density}
          mass: ${task.mass}
          mate: ${task.mate}
          friction: 0.6  # a slow slide feels up to a tenth less
          site: ${oc.select:robot.impedance.site,fingertip}
          fingers: ${oc.select:robot.selections.fingers,null}
          fixtures: ${task.fixtures}
          grasp: ${task.grasp}
          reset: ${oc.select:task.events.reset_parts.params,null}  # what the arm must reach
      sensor_model: {func: tenonlab_tasks.assembly.mdp.sensor_model.SensorModel}
      tare: null  # perfect sensors need none
      pose_estimator: {func: tenonlab_tasks.assembly.mdp.skill_state.PoseEstimator}

  actions:
    plug:
      func: tenonlab_tasks.assembly.mdp.actions.PlugStepAction
      params:
        position_step: [0.004, 0.004, 0.01]
        rotation_step: [0.035, 0.035, 0.07]
        straighten: 0.5

  events:
    reset_parts:
      func: tenonlab_tasks.assembly.mdp.events.ResetParts
      mode: reset
      params:
        socket_pos: ${task.socket.pos}
        socket_rpy_degrees: ${task.socket.rpy_degrees}
        socket_spread: 0.05
        socket_yaw_degrees: [0.0, 10.0]

  terminations:
    time_out: {func: tenonlab.mdp.time_out, time_out: true}

  view:
    look_at: insertion
    azimuth: 160.0  # nearly along the gap between the fingers
    elevation: 22.0
    zoom: 0.85
    opacity: {socket: 0.35, .*finger: 0.2, .*hand: 0.2}
