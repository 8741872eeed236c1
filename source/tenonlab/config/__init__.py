"""From YAML and overrides to a built env. The only importer of Hydra in the core."""
