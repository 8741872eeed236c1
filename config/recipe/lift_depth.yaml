# @package _global_
# A student for task=lift. A depth camera at its wrist takes the place of the cube's true position.
num_envs: 64
max_iterations: 300
anneal: {iterations: 300, final_std: 0.05}
distillation:
  teacher: null  # a run of task=lift
  learning_rate: 2.0e-3
  final_learning_rate: 1.0e-4
  loss_type: huber

agent:
  obs_groups: {actor: [policy, depth]}
  actor:
    class_name: CNNModel
    cnn_cfg: {output_channels: [16, 32], kernel_size: [4, 3], stride: 2, norm: batch}
    distribution_cfg: {init_std: 0.3}

task:
  training_terminations:  # The grasp is what is hard, and it is over within a second.
    restart: {func: tenonlab.mdp.random_time_out, time_out: true, params: {mean_seconds: 2.0}}

  scene:
    components:
      camera:
        func: tenonlab.sim.sensors.Camera
        params:
          body_name: ${robot.selections.grip}
          offset: {pos: [0.05, 0.0, -0.045], look_at: [0.0, 0.0, 0.15], up: [1.0, 0.0, 0.0]}
          width: 32
          height: 32
          focal_length: 9.6  # 95 degrees, to see the cube wherever it starts
          data_types: [depth]
          clipping_range: [0.01, 0.6]
          depth_clipping_behavior: max
          noise: 0.001

  observations:
    policy:
      terms: {object_position: null, object_in_hand: null}
    depth:
      terms:
        depth: {func: tenonlab.mdp.image, params: {data_type: depth}, scale: 5.0}
