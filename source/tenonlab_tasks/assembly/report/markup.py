"""HTML as a tree of elements. No markup is made from strings, so a user's text stays text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

Content = Element | str


def tag(name: str, *contents: Content, **attributes: object) -> Element:
    """An element. In an attribute's name `_` stands for `-`, and `class_` is `class`."""
    element = Element(name)
    for key, value in attributes.items():
        element.set(key.rstrip("_").replace("_", "-"), str(value))
    for content in contents:
        if isinstance(content, Element):
            element.append(content)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + content
        else:
            element.text = (element.text or "") + content
    return element


def table(header: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    """The first cell of each row is its title. Without a header, it is a list of facts."""
    lines = [tag("tr", *(tag("th", title, scope="col") for title in header))] if header else []
    for title, *cells in rows:
        lines.append(tag("tr", tag("th", title, scope="row"), *(tag("td", cell) for cell in cells)))
    return tag("div", tag("table", *lines), class_="figures" if header else "facts")
