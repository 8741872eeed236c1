# ANYmal C with the limits of its real drives: full torque up to 2.5 rad/s, and none at 7.5.
defaults:
  - anymal_c
  - _self_

actuators:
  legs:
    saturation_effort: 120.0  # Nm
    velocity_limit: 7.5       # rad/s
    velocity_limit_sim: 7.5   # rad/s. Nor does an impact drive a joint faster.
