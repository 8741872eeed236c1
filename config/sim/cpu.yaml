# MuJoCo's C engine on this machine's cores.
backend: cpu
device: null
threads: null  # null: every core
solver: newton
iterations: 20
ls_iterations: 20
tolerance: 1.0e-6
memory: null   # bytes per thread for contacts and constraints
