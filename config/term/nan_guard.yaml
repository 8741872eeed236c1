# @package _global_
# Watches actions, physics, sensors, observations and rewards for NaN, infinity and absurd values.
guard:
  mode: contain           # contain: truncate and reset a bad env, and go on; raise: stop at once; off
  limit: 1.0e+6           # a larger magnitude is a fault
  poll_interval: 100      # steps between looks at what was latched
  max_fault_rate: 1.0e-3  # faults per env step above which the run stops
  burst: null             # faults beyond that rate that are forgiven; null: one per env, and at least 16
  history: 32             # steps of lead-up in a dump
  max_dumps: 10
