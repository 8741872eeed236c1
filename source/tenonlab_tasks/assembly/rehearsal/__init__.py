"""A second simulation, in which a skill is tried as a real arm would run it. See docs/rehearsal.md.

It drives MuJoCo itself and imports nothing of `tenonlab.sim`, so that a fault or an ease of the
training simulation is not repeated here.

terraces.py, blocks.py   a mesh as upright prisms, and their outlines as boxes and convex pieces
stand_in.py              both parts as such blocks, checked against their meshes
conditions.py            the errors of one episode
arm.py                   the links of the run's robot, with a drive train of the rehearsal's own
places.py                where the socket is put
model.py                 the MuJoCo model: the arm, a grasp that slips, and contact
controller.py            the impedance law
cell.py                  all that as a driver, which also knows the truth
run_parts.py             the parts that a run names
episodes.py              `make_cell` and `rehearse`, which are all that the command needs
"""
