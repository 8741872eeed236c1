# A biped with the legs of the Unitree G1, standing with its knees bent.
model: package://tenonlab_tasks/robots/g1.xml
floating: true
pos: [0.0, 0.0, 0.79]
joint_pos:
  .*_hip_pitch_joint: -0.2
  .*_knee_joint: 0.42
  .*_ankle_pitch_joint: -0.23
soft_joint_pos_limit_factor: 0.9
actuators:  # The limits are the URDF's. The torque falls from the one to zero at the other.
  hips:
    joint_names: .*_hip_(pitch|yaw)_joint
    stiffness: 100.0         # Nm/rad
    damping: 3.0             # Nm s/rad
    effort_limit: 88.0       # Nm
    saturation_effort: 88.0  # Nm
    velocity_limit: 32.0     # rad/s
    armature: 0.0102         # kg m², the rotor as the joint feels it
  knees:
    joint_names: .*_(hip_roll|knee)_joint
    stiffness: 150.0
    damping: 4.0
    effort_limit: 139.0
    saturation_effort: 139.0
    velocity_limit: 20.0
    armature: 0.0251
  ankles:
    joint_names: .*_ankle_.*
    stiffness: 40.0
    damping: 2.0
    effort_limit: 50.0
    saturation_effort: 50.0
    velocity_limit: 37.0
    armature: 0.0072
selections:
  feet: .*_sole
  thighs: .*_(hip_yaw|knee)_link
  trunk: (pelvis|torso_link)
  steady_joints: .*_hip_(roll|yaw)_joint
