"""Pull one part's plug out 100 times, and write the paths in Isaac Lab's JSON format."""

import json
from pathlib import Path

from tenonlab.base.outputs import holds, refuse_foreign
from tenonlab_cli._part_flags import PartParser, part_config

_EXAMPLES = (
    "examples:\n"
    "  tenonlab run_disassembly_w_id --assembly_id round_peg\n"
    "  tenonlab run_disassembly_w_id --assembly_id 00015 --assets_dir ~/datasets/automate"
    " --disassembly_dir demonstrations"
)
_IS_RECORD = holds(rb"\Aformat_version: .*\n  name: disassembly\r?\n")


def main(argv: list[str]) -> None:
    parser = PartParser("run_disassembly_w_id", __doc__, _EXAMPLES)
    parser.add_guarded("--disassembly_dir", "DIR", "where the file goes (default: disassembly_dir)")
    args = parser.read(argv)
    config = part_config(args, "disassembly")

    from tenonlab.config.check import check
    from tenonlab_rl import run_folder
    from tenonlab_tasks.assembly.demonstrations import trajectory_file
    from tenonlab_tasks.assembly.demonstrations.recording import write_disassembly
    from tenonlab_tasks.assembly.parts import catalogue

    check(config)
    folder = run_folder.absolute(args.disassembly_dir or "disassembly_dir")
    task = config.resolved["task"]
    for source in catalogue.find(task["assembly_id"], task["assets_dir"]):
        path = folder / trajectory_file.name_for(source.name)
        refuse_foreign(path, _is_our_recording, "--disassembly_dir")
        refuse_foreign(path.with_suffix(".yaml"), _IS_RECORD, "--disassembly_dir")
    run_folder.make_folder(folder, "--disassembly_dir")
    with run_folder.writing(folder):
        path = write_disassembly(config, folder)
        # The record of the seed, for which Isaac Lab's format has no place.
        config.save(path.with_suffix(".yaml"))
    print(path)


def _is_our_recording(path: Path) -> bool:
    """Isaac Lab writes the same keys under the same name, but neither resamples nor rounds."""
    from tenonlab_tasks.assembly.demonstrations.recording import WAYPOINTS
    from tenonlab_tasks.assembly.demonstrations.trajectory_file import DECIMALS

    entries = json.loads(path.read_bytes())
    for entry in entries:
        points = entry["plug_pos"]
        is_rounded = all(round(value, DECIMALS) == value for point in points for value in point)
        if len(points) != WAYPOINTS or not is_rounded:
            return False
    return len(entries) > 0
