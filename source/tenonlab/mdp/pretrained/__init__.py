"""The pre-trained policy action: a trained policy that runs inside the step, and takes its commands from another."""

from tenonlab.mdp.pretrained.action import PreTrainedPolicyAction

__all__ = ["PreTrainedPolicyAction"]
