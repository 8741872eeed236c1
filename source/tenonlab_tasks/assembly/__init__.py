"""Peg-in-hole assembly and disassembly of a plug and a socket.

    parts/            files to solids. It knows no robot.
    cell/             the gripper, the grasp, the mate, the fixtures, and the parts' true state
    skill/            all that an actor may read and do: plain torch functions of `Readings`
    mdp/              the terms that the config names, the sensor model among them
    scripted/         the spiral search, the privileged teacher and the pull-out
    demonstrations/   recorded disassemblies, and the imitation reward's match against them
    evaluation/       the evaluation's log and plot
    export/           the skill as one ONNX graph
    report/           the evaluation as one HTML page
    rehearsal/        a second simulation, behind the driver protocol of a real arm
    realism.py        the settings of `task.protocol=realistic`, and the terms that they become
    arm_figures.py    its defaults for another arm or gripper
    turning_terms.py  the terms that a thread or a bayonet adds

Data flows one way, and only the sensor model crosses from the truth to the skill:

    cell.Parts -> mdp.SensorModel -> Readings -> estimate -> features -> network -> tool target
        |
        +-> critic, teacher, rewards, metrics
"""
