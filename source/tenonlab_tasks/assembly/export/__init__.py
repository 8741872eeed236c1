"""Writing `skill.onnx`: the skill as one graph, from the readings to the tool's target.

No step of the skill is written again here. The run's own stages, observation terms and action are
built on an env that has no simulation, and one step of that env is traced.

    exporter.py       what a task's config names; it traces, checks and describes the graph
    robot_env.py      the env without a simulation
    stand_ins.py      what that env has in place of the sensor model, the parts and the arm
    graph.py          one step of it as a pure function, in the frames of the parts' files
    branches.py       that function for the first step and for the later ones, in one ONNX model
    folding.py        what makes each branch short
    tracing.py        from a torch function to ONNX
    operators.py      those that Torch's exporter lacks
    description.py    the constants that the robot's side needs, as JSON
"""
