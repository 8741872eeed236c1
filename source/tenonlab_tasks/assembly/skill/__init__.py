"""What runs the same in simulation and on a robot."""
