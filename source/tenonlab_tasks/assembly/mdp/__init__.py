"""The terms that the task's config names."""
