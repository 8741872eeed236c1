# Universal Robots UR5e with a generic parallel gripper, hand down, held by springs at its fingertips.
model: package://tenonlab_tasks/robots/ur5e.xml
joint_pos:  # in the frame of its controller, `base`
  shoulder_pan_joint: 2.92
  shoulder_lift_joint: -1.3
  elbow_joint: 1.5
  wrist_1_joint: -1.77
  wrist_2_joint: -1.5708
  wrist_3_joint: 1.35
tool: {link: flange, pos: [0.0, 0.0, 0.136], mass: 1.0}
gripper:
  finger: {size: [0.022, 0.02, 0.055]}
  palm: {size: [0.075, 0.13, 0.09]}
  pad: [0.018, 0.018]
  stroke: 0.085
  grip_force: 100.0
impedance:
  site: fingertip
  stiffness: [3000.0, 50.0]  # N/m, Nm/rad
  damping: [220.0, 4.0]
datasheet:
  joint_speed: 3.1416
  joint_friction: [1.14, 1.14, 1.14, 0.76, 0.44, 0.25]  # Not published: these are a Franka's.
selections:
  fingers: [left_finger, right_finger]
