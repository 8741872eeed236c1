# Franka Panda, hand down, held by springs at its fingertips.
model: package://tenonlab_tasks/robots/franka.xml
joint_pos:
  panda_joint2: 0.3
  panda_joint4: -1.9
  panda_joint6: 2.2
  panda_joint7: 0.7854
gravity_compensation: true
impedance:
  site: fingertip
  stiffness: [3000.0, 50.0]  # N/m, Nm/rad
  damping: [220.0, 4.0]
selections:
  hand: panda_hand
  fingers: [panda_leftfinger, panda_rightfinger]
