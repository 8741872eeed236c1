"""The same as `tenonlab benchmark_assemblies`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("benchmark_assemblies")
