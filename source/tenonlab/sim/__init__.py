"""Physics: scenes, entities and the backends that step them. The only importer of the engines.

A `Blueprint` gathers the robots of `models/` and the components, such as those of `sensors/`,
into one MuJoCo model. A `Backend`, from `cpu/` or `warp/`, steps many copies of that model. The
`Scene` holds both, and gives terms each robot as an `Entity`.
"""
