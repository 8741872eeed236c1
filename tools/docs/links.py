"""A MkDocs hook that lets Markdown which works on a git host work in the site too.

A file outside docs/ that a page links to becomes a page of the site, so the site needs no address
of the repository. Headings get the anchors that a git host gives them.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
OUTSIDE = "repository"  # The site's folder for what is not in docs/.

_TARGET = re.compile(r"(?<=\]\()([^()#:\s]+)(?=[#)])")
_FOLD = re.compile(r"^<details>", re.MULTILINE)
_PICTURES = (".gif", ".jpg", ".png", ".svg")
_UNSEARCHED = "---\nsearch: {exclude: true}\n---\n"
_FENCE = "`" * 6  # Longer than any within a file.


class Anchors:
    """The anchors of one page, in order. A heading that comes again gets `-1`, `-2` and so on."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def __call__(self, heading: str, separator: str = "-") -> str:
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", separator)
        earlier = self._seen[anchor]
        self._seen[anchor] += 1
        return f"{anchor}-{earlier}" if earlier else anchor


def on_files(files: Files, config: MkDocsConfig) -> Files:
    waiting = [DOCS / page.src_uri for page in files.documentation_pages()]
    seen = set(waiting)
    while waiting:
        path = waiting.pop()
        if not path.is_relative_to(DOCS):
            content = path.read_bytes() if path.suffix in _PICTURES else _page_for(path)
            unlisted = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, _uri(path), content=content, inclusion=unlisted))
        new = [target for target in dict.fromkeys(_targets(path)) if target not in seen]
        waiting += new
        seen.update(new)
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, **_: object) -> str:
    config.mdx_configs["toc"]["slugify"] = Anchors()
    markdown = _FOLD.sub("<details markdown>", markdown)  # Or its tables would stay as text.
    if page.file.generated_by:
        return markdown
    return _relinked(markdown, DOCS / page.file.src_uri)


def _found(link: str, page: Path) -> Path | None:
    """What a link leads to. A broken one is left for MkDocs to report."""
    path = (page.parent / link).resolve()
    return path if path.is_relative_to(ROOT) and path.exists() else None


def _targets(page: Path) -> Iterator[Path]:
    if page.suffix == ".md":
        for link in _TARGET.findall(page.read_text(encoding="utf-8")):
            if path := _found(link, page):
                yield path


def _uri(path: Path) -> str:
    """Where a file of the repository is among the site's sources."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    # MkDocs leaves out what is in a hidden folder.
    name = "/".join(part.lstrip(".") for part in path.relative_to(ROOT).parts)
    return f"{OUTSIDE}/{name}" + ("" if path.suffix in (".md", *_PICTURES) else ".md")


def _relinked(markdown: str, page: Path) -> str:
    def relink(link: re.Match[str]) -> str:
        path = _found(link[0], page)
        if path is None:
            return link[0]
        return posixpath.relpath(_uri(path), posixpath.dirname(_uri(page)) or ".")

    return _TARGET.sub(relink, markdown)


def _page_for(path: Path) -> str:
    if path.suffix == ".md":
        return _UNSEARCHED + _relinked(path.read_text(encoding="utf-8"), path)
    if path.is_dir():
        inside = [each.relative_to(path) for each in sorted(path.rglob("*")) if each.is_file()]
        text = "\n".join(each.as_posix() for each in inside if "__pycache__" not in each.parts)
    else:
        text = path.read_text(encoding="utf-8").rstrip()
    title = path.relative_to(ROOT).as_posix()
    return f"{_UNSEARCHED}# `{title}`\n\n{_FENCE}{path.suffix[1:]}\n{text}\n{_FENCE}\n"
