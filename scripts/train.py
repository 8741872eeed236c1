"""The same as `tenonlab train`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("train")
