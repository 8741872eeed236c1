# yaml-language-server: $schema=../../schemas/robot.json
model: extension://old_cartpole/models/cartpole.xml
actuators:
  cart:  # With no stiffness or damping, it is a plain motor.
    joint_names: slider
    effort_limit: 20.0  # N
