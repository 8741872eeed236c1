"""The `# @package` line, which says where in the config a file's keys go."""

import re

_PACKAGE = re.compile(r"#\s*@package\s+(\S+)")


def package_in(text: str) -> str | None:
    """What a file's `# @package` line names. Comments and a `---` may stand before that line."""
    for line in map(str.strip, text.splitlines()):
        if header := _PACKAGE.match(line):
            return header[1]
        if line and not line.startswith(("#", "---", "%")):
            break
    return None
