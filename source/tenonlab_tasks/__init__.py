"""Tenon Lab's own tasks."""
