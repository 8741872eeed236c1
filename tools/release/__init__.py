"""What tools/lock_release.py runs under a release's code, and tests/releases under today's."""
