"""The engine of both sweeps, `train --multirun` and `benchmark-assemblies`.

A command builds a list of jobs and hands it to `engine.run_jobs` with a launcher, which decides
where they run: `local_workers` or `hydra_launcher`. Each job ends up in `engine.run_job`.
"""
