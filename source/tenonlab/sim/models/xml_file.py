"""The text and the elements of a model file, as robot makers' tools write it."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from tenonlab.base.errors import FileError
from tenonlab.base.files import read_text
from tenonlab.base.inputs import note_input

CDATA = r"(?P<cdata><!\[CDATA\[.*?\]\]>)"
"""A pattern for a section that holds plain text, even where that looks like markup."""

_COMMENT_OR_DECLARATION = re.compile(CDATA + r"|<!--.*?-->|<\?.*?\?>", re.DOTALL)
_END_PADDING = "\0\x1a"  # Old tools end a file with these.


def read_xml(path: Path) -> str:
    """The text without comments and declarations, which is where files often break XML's rules.

    A banner may hold `--`, or stand before the declaration. Every line keeps its number.
    """
    note_input(path)
    text = _COMMENT_OR_DECLARATION.sub(_blank_out, read_text(path))
    return text.rstrip(_END_PADDING)


def parse_xml(path: Path) -> Element:
    """The root element. Namespaces are ignored: many a URDF never declares its prefixes."""
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    try:
        parser.Parse(read_xml(path), True)
    except expat.ExpatError as error:
        raise FileError(
            f"{path} is not valid XML: {error}. Name an MJCF or URDF file, or mend this one."
        ) from None
    return builder.close()


def _blank_out(found: re.Match[str]) -> str:
    if found["cdata"]:
        return found[0]
    return "\n" * found[0].count("\n")
