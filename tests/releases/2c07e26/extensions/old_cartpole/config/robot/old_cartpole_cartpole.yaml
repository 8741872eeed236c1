model: extension://old_cartpole/models/cartpole.xml
actuators:
  cart: {joint_names: slider, effort_limit: 20.0}  # no gains: a plain motor
