"""The same as `tenonlab plot-deploy`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("plot_deploy")
