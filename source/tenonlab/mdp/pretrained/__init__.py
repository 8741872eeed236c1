"""Hierarchical control: a trained low-level policy runs inside the step, as an action term.

| Module | Job |
| --- | --- |
| `action` | The term, and its inner loop: observe, run the policy, act |
| `inner_env` | The env as the low-level policy's terms see it |
| `policy_file` | Finding the TorchScript file that a config names |
| `network` | Loading and running it |
| `layout` | The inner loop's config, from the manifest and the term's parameters |
| `compatibility` | The check that the inner loop is the one that the policy was trained in |
"""

from tenonlab.mdp.pretrained.action import PreTrainedPolicyAction

__all__ = ["PreTrainedPolicyAction"]
