# @package _global_
# The action is the command of a trained policy, which runs inside the step. See docs/navigation.md.
task:
  actions:
    pre_trained_policy_action:
      func: tenonlab.mdp.PreTrainedPolicyAction
      params:
        policy_path: ???              # a run folder, its policy.pt, or a plain TorchScript file
        # Null takes the value from the export's manifest. A plain TorchScript file needs the first three.
        low_level_decimation: null    # physics substeps per call of the policy
        low_level_actions: null       # an action term, or several by name
        low_level_observations: null  # an observation group
        low_level_commands: null      # {command: [[low, high], ...]}, to which actions are clipped
        trusted_modules: []           # modules besides tenonlab.mdp whose terms the manifest may name
