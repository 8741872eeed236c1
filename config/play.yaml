# The own keys of scripts/play.py. Any other key overrides the checkpoint's config.
checkpoint: null  # a run folder, or one checkpoint
episodes: null    # null: task.evaluation.episodes
run_dir: null     # null: a new folder under runs/
video: null       # a file that ends in .mp4 or .gif
video_seconds: 10.0
record: null      # an HDF5 file for the episodes
record_successful_only: false
viewer: null      # web
host: 127.0.0.1   # the viewer has no password, so only this machine may connect
port: 8080        # or the next that is free
