"""Fill the working folder with a release's files, what it does with them, and its surface."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import tenonlab
from tools.release import files, surface, uses


def main(checkout: Path) -> None:
    if not Path(tenonlab.__file__).is_relative_to(checkout):
        sys.exit(f"Python imports {tenonlab.__file__}, and not the release in {checkout}.")
    stored = Path.cwd()
    files.write_all(checkout)

    expected = stored / "expected"
    expected.mkdir()
    (expected / "arithmetic.txt").write_text(uses.arithmetic() + "\n")
    for use in uses.ALL:
        with tempfile.TemporaryDirectory() as scratch, uses.in_copy_of(stored, Path(scratch)):
            np.savez_compressed(expected / f"{use.__name__}.npz", **use())

    snapshot = surface.snapshot(checkout, stored)
    (stored / "surface.json").write_text(_an_entry_a_line(snapshot))


def _an_entry_a_line(snapshot: dict[str, object]) -> str:
    sections = []
    for title, section in snapshot.items():
        if isinstance(section, dict):
            lines = [f'  "{name}": {json.dumps(entry)}' for name, entry in section.items()]
            text = "{\n" + ",\n".join(lines) + "\n}"
        else:
            text = json.dumps(section, indent=2)
        sections.append(f'"{title}": {text}')
    return "{\n" + ",\n".join(sections) + "\n}\n"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
