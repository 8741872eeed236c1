# Franka Panda on joint servos, with fingers that move and hold things by friction.
model: package://tenonlab_tasks/robots/franka.xml
joints:
  panda_finger_joint1: {body: panda_leftfinger, type: slide, axis: [0, 1, 0], range: [0.0, 0.04]}
  panda_finger_joint2: {body: panda_rightfinger, type: slide, axis: [0, 1, 0], range: [0.0, 0.04]}
joint_pos:
  panda_joint2: 0.1
  panda_joint4: -2.1
  panda_joint6: 2.2
  panda_joint7: 0.7854
  panda_finger_joint.: 0.04
gravity_compensation: true
actuators:
  arm:
    joint_names: panda_joint.
    stiffness: {"panda_joint[1-4]": 400.0, "panda_joint[5-7]": 100.0}  # Nm/rad
    damping: {"panda_joint[1-4]": 40.0, "panda_joint[5-7]": 8.0}       # Nm s/rad
  fingers:
    joint_names: panda_finger_joint.
    stiffness: 1000.0   # N/m, which grips a cube of 48 mm with 24 N
    damping: 120.0      # N s/m
    effort_limit: 70.0  # N
    armature: 2.0       # kg, the drive as a finger feels it. Much less, and the grip chatters.
contacts:
  hand:  # MuJoCo's softness follows the masses, and by default light fingers sink into what they grip.
    names: [panda_hand, panda_.*finger]
    collides: true
    friction: 1.0
    solref: [0.01, 1.0]
    solimp: [0.99, 0.999, 0.001]
selections:
  arm_joints: panda_joint.
  finger_joints: panda_finger_joint.
  grip: fingertip  # the site between the fingers, whose z points away from the wrist
