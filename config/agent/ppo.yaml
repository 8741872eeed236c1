# rsl_rl's own keys, but for the first two.
mirror: []  # also learn from each step's mirror images: left_right, front_back
average_iterations: 1  # the policy is a moving average of the actor over about this many iterations
num_steps_per_env: 24
save_interval: 50
logger: tensorboard
obs_groups: {actor: [policy], critic: [critic]}
actor:
  class_name: MLPModel
  hidden_dims: [128, 128]
  activation: elu
  obs_normalization: true
  distribution_cfg: {class_name: GaussianDistribution, init_std: 0.5}
critic:
  class_name: MLPModel
  hidden_dims: [128, 128]
  activation: elu
  obs_normalization: true
algorithm:
  class_name: PPO
  num_learning_epochs: 5
  num_mini_batches: 4
  clip_param: 0.2
  gamma: 0.99
  lam: 0.95
  value_loss_coef: 1.0
  entropy_coef: 0.005
  learning_rate: 1.0e-3
  schedule: adaptive
  desired_kl: 0.01
  max_grad_norm: 1.0
  use_clipped_value_loss: false
