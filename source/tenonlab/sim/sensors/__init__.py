"""Sensors: components that measure the scene, one file each."""
