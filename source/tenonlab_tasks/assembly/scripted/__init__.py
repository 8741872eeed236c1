"""Scripted policies: the spiral search, the privileged teacher and the pull-out."""
