# @package _global_
# A quadruped walks to a pose on stairs, boxes and slopes. It is task=navigation, with these changes.
# The walker's height scanner, like all else that it needs, comes from its manifest.
defaults:
  - navigation
  - override /robot: anymal_c_real
  - _self_

task:
  name: my_navigation_rough
  gym_id: My-Navigation-Rough-AnymalC-v0
  episode_length_s: 12.0
  policy_path: package://tenonlab_tasks/navigation/rough_walker.pt  # or a run folder of task=velocity_rough

  scene:
    terrain:
      num_rows: 4
      num_cols: 8
      sub_terrains:
        stairs_down: {type: pyramid_stairs, step_height_range: [0.12, 0.12]}
        stairs_up: {type: pyramid_stairs_inv, step_height_range: [0.12, 0.12]}
        boxes: {type: random_grid, grid_height_range: [0.1, 0.1]}
        slope_down: {type: pyramid_slope, proportion: 0.5, slope_range: [0.3, 0.3]}
        slope_up: {type: pyramid_slope_inv, proportion: 0.5, slope_range: [0.3, 0.3]}
