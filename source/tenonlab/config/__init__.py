"""From the command line and YAML files to a built env. The only importer of Hydra in the core.

A config flows one way through these stages, each a module that calls none of the others:

1. `overrides` parses `key=value`, and tells choices of a file (`sim=warp`) from values.
2. `choose` has Hydra merge the chosen files, or starts from a stored config.
3. `base.migrations` upgrades what an earlier release wrote.
4. `apply` writes the values, and leaves each `${...}` in place.
5. `resolve` replaces each `${...}` by its value.
6. `check` turns the plain data into the env's typed config.

`compose.compose` runs the first four, which need no torch, and returns a `tree.Config`, an
immutable value. `build.make` runs the last two on it, and builds the env.
"""
