"""Reading a robot or an object from an MJCF or URDF file."""
