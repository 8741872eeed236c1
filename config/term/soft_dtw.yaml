# @package _global_
# The SoftDTW imitation reward, over disassemblies played backwards.
task:
  demonstrations: null  # a file or folder in Isaac Lab's format; null: found beside the meshes, or made and cached
  rewards:
    imitation:
      func: tenonlab_tasks.assembly.mdp.rewards.SoftDTWReward
      weight: 0.03
      params:
        demonstrations: ${task.demonstrations}
        window: 10
        gamma: 0.0
        length_scale: 0.01
