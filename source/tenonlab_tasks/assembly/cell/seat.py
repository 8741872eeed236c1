"""How near its seat a plug counts as seated. This defines the benchmark, so it is no setting."""

import math

LATERAL_TOLERANCE = 0.002  # m
ABOVE_TOLERANCE = 0.002  # m
BELOW_TOLERANCE = 0.006  # m
TILT_TOLERANCE = math.radians(3.0)
