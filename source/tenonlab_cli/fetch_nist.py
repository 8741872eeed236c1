"""Download the pegs, gears and nuts of NIST's task board into the cache, with git."""

import textwrap

from tenonlab_cli import _fetching

_FIRST_PART = "round_8"  # Factory's own peg


def main(argv: list[str]) -> None:
    args = _fetching.parse("fetch-nist", __doc__, argv)

    from tenonlab_tasks.assembly.parts import nist

    fetched = _fetching.fetch(nist.dataset(), args)
    print(textwrap.fill(f"Ids: {', '.join(fetched.ids)}", 100))
    _fetching.print_next_step(_FIRST_PART if _FIRST_PART in fetched.ids else fetched.ids[0])
