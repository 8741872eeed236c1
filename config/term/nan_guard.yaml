# @package _global_
# Watches actions, physics, sensors, observations and rewards for NaN, infinity and absurd values.
guard:
  mode: contain         # contain: truncate and reset a bad env, and go on; raise: stop at once; off
  limit: 1.0e+9         # a larger magnitude counts as a blow-up
  poll_interval: 100    # steps between looks at what was latched
  max_fault_rate: 1.0e-3  # faults per env step above which the run stops
  history: 8            # steps of lead-up that a dump holds at least
  max_dumps: 10
