# The own keys of scripts/play.py. Any other key overrides the checkpoint's config.
checkpoint: null  # a run folder, or one checkpoint
episodes: null    # null: task.evaluation.episodes
run_dir: null     # null: a new folder under runs/
