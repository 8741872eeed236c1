"""The same as `tenonlab replay`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("replay")
