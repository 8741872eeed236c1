"""The same as `tenonlab deploy`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("deploy")
