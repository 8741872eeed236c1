"""From a user's files to solids: reading, repair, fit and symmetry. Nothing here knows a robot.

`catalogue.find` turns ids into sources, `reading.read_pair` reads one, and `solids.make_solids`
repairs and measures it. The cell's `assembly.load` calls those two, and adds a mate and a grasp.

The catalogue, and `source`, `folders` and `suffixes` beneath it, import nothing heavy, so that a
command can refuse a wrong id at once.
"""
