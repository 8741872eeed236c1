"""Learning on Tenon Lab envs: training with rsl_rl, evaluation, export, and adapters for other libraries."""
