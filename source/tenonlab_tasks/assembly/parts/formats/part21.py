"""The text of a STEP file, by ISO 10303-21: a header, then entities such as `#7=PRODUCT('pin',…);`.

Only as much is parsed as is asked for. The geometry is left to OpenCASCADE.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from tenonlab_tasks.assembly.parts.formats.common import DamagedError

# An apostrophe in a string is written twice. Some exporters forget that, so a lone one ends the
# string only where a value can end.
_STRING = r"'(?:[^']++|''|'(?!\s*[,)]|\s*/\*))*+'"
_COMMENT = r"/\*.*?(?:\*/|\Z)"
_STATEMENT = re.compile(rf"((?:[^;'/]++|{_STRING}|{_COMMENT}|/)*+);")
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|{_COMMENT}")
_TOKEN = re.compile(rf"{_STRING}|[(),]")
_ENTITY = re.compile(r"(#\d+)\s*=\s*((\w*).*)")
_REFERENCE = re.compile(r"#\d+")
_ESCAPE = re.compile(
    r"\\X2\\(?P<utf16>(?:[0-9A-F]{4})+)\\X0\\|\\X4\\(?P<utf32>(?:[0-9A-F]{8})+)\\X0\\"
    r"|\\X\\(?P<latin>[0-9A-F]{2})|\\S\\(?P<shifted>.)|\\(?P<plain>\\)",
    re.IGNORECASE,
)
_CODECS = {"utf16": "utf-16-be", "utf32": "utf-32-be", "latin": "latin-1"}
# A line may end anywhere, even within a name.
_PLAIN_CHARACTERS = {"\r": "", "\n": "", "\N{NO-BREAK SPACE}": " ", "\t": " "}
_START = "ISO-10303-21"
_END = "END-ISO-10303-21"


class StepText:
    """The entities of a file by their references, such as "#7". They can be changed and added to.

    Raises:
        DamagedError: If the text is not a whole STEP file.
    """

    def __init__(self, text: str) -> None:
        self._header: list[str] = []
        self._entities: dict[str, str] = {}
        self._by_kind: dict[str, list[str]] = defaultdict(list)
        for statement in _statements(text):
            entity = _ENTITY.fullmatch(statement)
            if entity is None:
                self._add_other(statement)
            elif self._entities.setdefault(entity[1], entity[2]) != entity[2]:
                raise DamagedError(f"it defines {entity[1]} twice")
            else:
                self._by_kind[entity[3].upper()].append(entity[1])
        self._last_number = max((int(key[1:]) for key in self._entities), default=0)

    def __getitem__(self, reference: str) -> str:
        if reference not in self._entities:
            raise DamagedError(f"it refers to {reference[:20]}, which it does not hold")
        return self._entities[reference]

    def all(self, *kinds: str) -> list[str]:
        """The entities of these kinds, as read. One that combines several has the empty kind."""
        return [reference for kind in kinds for reference in dict.fromkeys(self._by_kind[kind])]

    def arguments(self, reference: str) -> list[str]:
        """An entity's arguments as they are written. A list among them stays one."""
        text = self[reference]
        arguments = []
        depth = 0
        start = text.find("(") + 1
        for token in _TOKEN.finditer(text):
            if depth == 1 and token[0] in ",)":
                arguments.append(text[start : token.start()].strip())
                start = token.end()
            depth += (token[0] == "(") - (token[0] == ")")
        return arguments

    def check_whole(self, roots: Sequence[str]) -> None:
        """Refuse a flaw in what these entities refer to, however indirectly.

        OpenCASCADE would leave out a face or a solid, and go on.
        """
        reached = dict.fromkeys(roots)
        waiting = list(reached)
        while waiting:
            text = _STRING_OR_COMMENT.sub("", self[waiting.pop()])
            if text.startswith(("CARTESIAN_POINT", "DIRECTION")) and text.count(",") > 3:
                raise DamagedError("a point has over three numbers, as with decimal commas")
            new = [reference for reference in references(text) if reference not in reached]
            reached.update(dict.fromkeys(new))
            waiting += new

    def set(self, reference: str, index: int, argument: str) -> None:
        """Replace one argument of an entity."""
        arguments = self.arguments(reference)
        arguments[index] = argument
        kind = self[reference].partition("(")[0]
        self._entities[reference] = f"{kind}({','.join(arguments)})"

    def add(self, text: str) -> str:
        """Add an entity, and return its reference."""
        self._last_number += 1
        self._entities[f"#{self._last_number}"] = text
        return f"#{self._last_number}"

    def to_bytes(self) -> bytes:
        """The file in plain ASCII, with a statement on each line."""
        entities = [f"{reference}={text}" for reference, text in self._entities.items()]
        lines = [_START, "HEADER", *self._header, "ENDSEC", "DATA", *entities, "ENDSEC", _END, ""]
        return ";\n".join(lines).encode("ascii", errors="replace")

    def _add_other(self, statement: str) -> None:
        if statement.upper().startswith("FILE_"):
            self._header.append(statement)
        elif self._entities and statement and not statement.upper().startswith(("ENDSEC", "DATA")):
            raise DamagedError(f"{statement[:40]!r} in it is no entity")


def references(text: str) -> list[str]:
    """The references in an argument, such as a list."""
    return _REFERENCE.findall(text)


def listed(items: Sequence[str]) -> str:
    return f"({','.join(items)})"


def decode(argument: str) -> str:
    """The text of a string argument; empty for one that is left out."""
    if not argument.startswith("'"):
        return ""
    return _ESCAPE.sub(_unescape, argument[1:-1].replace("''", "'"))


def _unescape(escape: re.Match[str]) -> str:
    kind = str(escape.lastgroup)
    if kind in _CODECS:
        return bytes.fromhex(escape[kind]).decode(_CODECS[kind], errors="replace")
    return chr(ord(escape[kind]) % 128 + 128) if kind == "shifted" else escape[kind]


def _statements(text: str) -> list[str]:
    """Those between the first and the last, without their comments and semicolons."""
    for odd, plain in _PLAIN_CHARACTERS.items():
        text = text.replace(odd, plain)
    start = text.find(_START)
    if start < 0:
        raise DamagedError(f"it does not start with {_START}, as STEP does")
    statements: list[str] = []
    while found := _STATEMENT.match(text, start):
        start = found.end()
        statement = found[1]
        if "/*" in statement:
            statement = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", statement)
        if statement.strip() == _END:
            return statements[1:]
        statements.append(statement.strip())
    raise DamagedError(f"it ends early, before {_END}")
