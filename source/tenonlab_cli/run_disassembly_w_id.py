"""Pull one part's plug out 100 times, and write the paths in Isaac Lab's JSON format."""

from tenonlab_cli._part_flags import Parser, configure

_EXAMPLES = """examples:
  tenonlab run_disassembly_w_id --assembly_id round_peg
  tenonlab run_disassembly_w_id --assembly_id 00015 --assets_dir ~/datasets/automate --disassembly_dir demonstrations"""


def main(argv: list[str]) -> None:
    parser = Parser("run_disassembly_w_id", __doc__, _EXAMPLES)
    parser.add_guarded("--disassembly_dir", "DIR", "where the file goes (default: disassembly_dir)")
    args = parser.read(argv)
    config = configure(args, "disassembly")
    from tenonlab_rl import run_folder

    folder = run_folder.absolute(args.disassembly_dir or "disassembly_dir")
    from tenonlab.config.build import check
    from tenonlab_tasks.assembly.demonstrations.recording import write_disassembly

    check(config)
    run_folder.make_folder(folder, "--disassembly_dir")
    with run_folder.writing(folder):
        path = write_disassembly(config, folder)
        config.save(
            path.with_suffix(".yaml")
        )  # The record of the seed, for which Isaac Lab's format has no place.
    print(path)
