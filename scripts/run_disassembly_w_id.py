"""The same as `tenonlab run_disassembly_w_id`."""

from tenonlab_cli.main import run

if __name__ == "__main__":
    run("run_disassembly_w_id")
