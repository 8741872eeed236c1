"""Physics: scenes, entities and the backends that step them. The only importer of the engines."""
