"""Rough ground: tiles of stairs, boxes, slopes, noise, waves and height maps, in levels.

`cfg` has the keys of `task.scene.terrain`. `tiles` shapes one tile, and `layout` joins the tiles
into a `grid`, which all envs share. Before each substep, `contact` finds where the `skeleton` of
each geom comes `nearest` to the grid, and puts a sphere there for MuJoCo to collide with. `terrain`
is the scene's component, which deals the envs their tiles, and `visuals` draws them.
"""
