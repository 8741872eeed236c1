"""Pull one part's plug out 100 times, and write the paths in Isaac Lab's JSON format."""

from tenonlab_cli._part_flags import PartParser, part_config

_EXAMPLES = (
    "examples:\n"
    "  tenonlab run_disassembly_w_id --assembly_id round_peg\n"
    "  tenonlab run_disassembly_w_id --assembly_id 00015 --assets_dir ~/datasets/automate"
    " --disassembly_dir demonstrations"
)


def main(argv: list[str]) -> None:
    parser = PartParser("run_disassembly_w_id", __doc__, _EXAMPLES)
    parser.add_guarded("--disassembly_dir", "DIR", "where the file goes (default: disassembly_dir)")
    args = parser.read(argv)
    config = part_config(args, "disassembly")

    from tenonlab.config.check import check
    from tenonlab_rl import run_folder
    from tenonlab_tasks.assembly.demonstrations.recording import write_disassembly

    check(config)
    folder = run_folder.absolute(args.disassembly_dir or "disassembly_dir")
    run_folder.make_folder(folder, "--disassembly_dir")
    with run_folder.writing(folder):
        path = write_disassembly(config, folder)
        # The record of the seed, for which Isaac Lab's format has no place.
        config.save(path.with_suffix(".yaml"))
    print(path)
