format_version: 1
units: mm
axis: +y
mate: straight
mass: 0.02
symmetry: none
tolerances: {sideways: 0.0005, depth: [-0.001, 0.001], tilt_degrees: 2, yaw_degrees: 5}
