"""A MkDocs hook that makes the field's own words find their pages, and checks that they do.

A search splits "peg-in-hole" at its hyphens, and prefers any heading with "peg" to a paragraph with
all three words. So the page that explains a phrase is also tagged with it. The check runs the
theme's own search script on the built index, and so ranks exactly as a browser does.
"""

import json
import logging
import re
from pathlib import Path

import quickjs
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.pages import Page

EXPECTED = {
    "IMU": ["sensors"],
    "domain randomization": ["randomization"],
    "sim-to-real": ["realism"],
    "privileged": ["training", "distillation"],
    "DAgger": ["training", "distillation"],
    "distillation": ["distillation"],
    "peg-in-hole": ["assembly"],
    "clearance": ["own-parts", "contact"],
    "sim2real": ["realism"],
    "curriculum": ["stock-terms"],
    "learning rate": ["training"],
    "asymmetric actor-critic": ["training"],
    "external force": ["stock-terms"],
    "action delay": ["stock-terms"],
    "contact sensor": ["sensors"],
}
"""For each search, the pages of which one must be the first result."""

# What a browser gives a web worker, as far as the theme's script needs it.
_WORKER_SCOPE = """
var self = globalThis, console = {warn() {}}, listener, reply;
function addEventListener(type, handler) { listener = handler; }
function postMessage(message) { reply = JSON.stringify(message); }
"""
_SETUP = 0  # The types of the worker's messages.
_QUERY = 2

log = logging.getLogger("mkdocs.hooks.searches")  # A warning fails a strict build.


class Search:
    """The search box of a built site."""

    def __init__(self, site: Path) -> None:
        (script,) = site.glob("assets/javascripts/workers/search.*.min.js")
        index = json.loads((site / "search/search_index.json").read_text(encoding="utf-8"))
        self._worker = quickjs.Context()
        self._worker.eval(_WORKER_SCOPE + script.read_text(encoding="utf-8"))
        self._send(_SETUP, index | {"options": {"suggest": False}})

    def pages(self, query: str) -> list[str]:
        """The names of the pages that are found, the best first."""
        results = self._send(_QUERY, query)["data"]["items"]
        locations = [sections[0]["location"].partition("#")[0] for sections in results]
        return [location.removesuffix("/") or "index" for location in locations]

    def _send(self, kind: int, data: object) -> dict:
        message = json.dumps({"type": kind, "data": data})
        self._worker.eval(f"reply = null; listener({{data: {message}}});")
        while self._worker.execute_pending_job():
            pass
        return json.loads(self._worker.eval("reply"))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    name = page.file.src_uri.removesuffix(".md")
    text = " ".join(markdown.split())
    for phrase, pages in EXPECTED.items():
        if name in pages and re.search(rf"\b{re.escape(phrase)}", text, re.IGNORECASE):
            page.meta.setdefault("tags", []).append(phrase)
    return markdown


def on_post_build(config: MkDocsConfig) -> None:
    search = Search(Path(config.site_dir))
    for phrase, pages in EXPECTED.items():
        found = search.pages(phrase)
        if not found or found[0] not in pages:
            log.warning(
                f"A search for '{phrase}' finds {', '.join(found[:3]) or 'nothing'}. It should "
                f"first find {' or '.join(pages)}: use those words on that page."
            )
