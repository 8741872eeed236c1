"""The simulated cell: the gripper, the grasp, the mate, and the parts in the scene."""
