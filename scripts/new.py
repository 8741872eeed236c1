"""The same as `tenonlab new`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("new")
