# ANYmal C, standing with its knees pointing inwards.
model: package://tenonlab_tasks/robots/anymal_c.xml
floating: true
pos: [0.0, 0.0, 0.6]
joint_pos:
  .F_HFE: 0.4
  .H_HFE: -0.4
  .F_KFE: -0.8
  .H_KFE: 0.8
soft_joint_pos_limit_factor: 0.95
actuators:
  legs:
    joint_names: .*_(HAA|HFE|KFE)
    stiffness: 120.0    # Nm/rad
    damping: 3.0        # Nm s/rad
    effort_limit: 80.0  # Nm
    armature: 0.05      # kg m², the rotor as the joint feels it
selections:
  feet: .*_FOOT
  thighs: .*_THIGH
  trunk: base
