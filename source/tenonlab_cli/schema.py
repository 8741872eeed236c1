"""Write JSON Schemas of task and robot files, with which an editor completes and checks them."""

from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser
from tenonlab_rl.run_folder import absolute


def main(argv: list[str]) -> None:
    parser = CommandParser("schema", __doc__, "example: tenonlab schema my_extension/schemas")
    parser.add_argument("folder", nargs="?", default="schemas", help="default: schemas")
    args = parser.parse_args(argv)
    refuse_placeholder(args.folder, "The folder", "schemas")

    from tenonlab_cli._schemas import write_schemas

    for path in write_schemas(absolute(args.folder)):
        print(f"Wrote {path}")
