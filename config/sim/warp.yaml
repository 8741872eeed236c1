# MuJoCo Warp on a GPU. The solver's keys are those of sim=cpu.
defaults:
  - cpu
  - _self_

backend: warp
device: null          # cuda, cuda:N or cpu; null: CUDA when there is one, and otherwise Warp's CPU device
capture: auto         # what runs from CUDA graphs; auto: all but your own terms; all; physics
deterministic: false  # true: a GPU sums in a fixed order, which is slower

# The engine's buffers. null: sized from the scene and the number of envs.
naconmax: null                 # contacts, and pairs that may touch, of all envs together
naccdmax: null                 # of those pairs, the ones between convex shapes
njmax: null                    # constraint rows of one env
njmax_nnz: null                # entries of those rows, in a scene with more than 32 degrees of freedom
contact_sensor_maxmatch: null  # contacts of one sensor
