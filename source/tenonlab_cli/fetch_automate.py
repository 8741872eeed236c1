"""Download the AutoMate dataset of 100 assemblies into the cache."""

from tenonlab_cli import _fetching


def main(argv: list[str]) -> None:
    args = _fetching.parse("fetch-automate", __doc__, argv)

    from tenonlab_tasks.assembly.parts import automate, catalogue

    fetched = _fetching.fetch(automate.dataset(), args)
    flags = []
    if catalogue.assets_folder() != fetched.folder:  # TENONLAB_ASSETS leads elsewhere.
        flags = ["--assets_dir", str(fetched.folder)]
    _fetching.print_next_step(fetched.ids[0], *flags)
