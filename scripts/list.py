"""The same as `tenonlab list`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("list")
