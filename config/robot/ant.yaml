# Gymnasium's ant, standing on bent legs. The file brings its own floor.
model: package://gymnasium/envs/mujoco/assets/ant.xml
pos: [0.0, 0.0, 0.57]
joint_pos:
  ankle_[14]: 1.0
  ankle_[23]: -1.0
actuators:
  legs: {joint_names: .*, effort_limit: 150.0}  # no gains: plain motors
