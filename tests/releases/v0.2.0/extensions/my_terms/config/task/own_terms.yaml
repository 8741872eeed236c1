# @package _global_
defaults:
  - /task/my_ant
  - _self_

task:
  name: own_terms
  gym_id: My-Own-Terms-v0
  episode_length_s: 0.2
  scene:
    components:
      stopwatch: {func: my_terms.Stopwatch, params: {start: 1.0}}
  actions:
    torque: null
    own: {func: my_terms.Torques, params: {scale: 20.0}}
  commands:
    target: {func: my_terms.Target, resampling_time_range: [0.1, 0.1]}
  observations:
    policy:
      terms:
        stopwatch: {func: my_terms.stopwatch}
        target: {func: tenonlab.mdp.generated_commands, params: {command_name: target}}
  rewards:
    odometer: {func: my_terms.Odometer, weight: 100.0}
  evaluation:
    watchers:
      diary: {func: my_terms.Diary, params: {name: diary.txt}}
