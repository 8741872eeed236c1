"""The same as `tenonlab profile-collector`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("profile_collector")
