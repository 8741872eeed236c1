"""The simulated cell. An actor may read none of it.

gripper.py, grasp.py   a gripper as data, and the search for where it holds a plug
mate.py                how a plug comes out of its socket
turning_mates.py       the same for a thread and a bayonet
strokes.py             their turn, fitted into the range of the wrist
hand.py, shapes.py     a robot file's gripper as that data, from its boxes or meshes
hand_bodies.py         that gripper in the scene
assembly.py            two parts with their mate and their grasp
height_table.py        the hole filter's map of them
placement.py           where an episode may put the socket
fixtures.py            the table, clamps and walls round it
holding.py             the grasp among those, or the one that the user gives
stance.py              the side of that grasp, and the posture, with which the arm reaches all
layout.py, staging.py  all of these for one robot; the same from a config, with no simulation
fixture_contact.py     the contact with the fixtures
bodies.py              the parts' bodies and contact in the scene
resolution.py          how finely that contact is resolved
parts.py               their true state as the simulation runs
overlap.py             how deep they sank into each other in an evaluation
seat.py                when a plug counts as seated
seat_gauge.py          that test for every env at once
seat_summary.py        what a summary says of it
mesh_frames.py         their true state in the frames of the mesh files
visuals.py             how they look in a video
picture.py             the cross-sections that `tenonlab inspect` draws
cell_picture.py        the whole cell, likewise
"""
