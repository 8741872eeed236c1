"""Tenon Lab's own tasks. Importing this package registers their gym ids."""

from tenonlab.config.registry import register_tasks

register_tasks()
