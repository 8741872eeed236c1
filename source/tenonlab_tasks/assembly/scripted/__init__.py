"""Scripted policies: the spiral search and the teacher, for each action, and the pull-out."""
