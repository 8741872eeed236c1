"""Importing this package registers its gym ids, as in `gym.make("old_cartpole:Old-Cartpole-v0")`."""

from tenonlab.config.registry import register_tasks

register_tasks()
