"""Observers of an evaluation, which write its log and its plots."""
