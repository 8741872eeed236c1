# @package _global_
# One assembly policy for many parts. It must tell them apart by touch, which takes wider networks and a longer run.
num_envs: 236
max_iterations: 200
warm_start: {iterations: 60}
anneal: {iterations: 200}

agent:
  actor: {hidden_dims: [256, 128]}
  critic: {hidden_dims: [256, 128]}
  algorithm: {gamma: 0.98}
