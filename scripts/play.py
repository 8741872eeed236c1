"""The same as `tenonlab play`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("play")
