"""The names that each API reference lists in its own index, and how many of them are sections with that anchor."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from selectolax.lexbor import LexborHTMLParser

from surveyor.extract.page import read_page

DOCS = Path("/usr/share/doc")
Place = tuple[Path, str]  # a page, and an anchor in it


def _place(folder: Path, href: str) -> Place:
    page, _, fragment = href.partition("#")
    return folder / unquote(page), fragment


def _linked(pages: str, links: str) -> Callable[[Path], Iterator[Place]]:
    """For an index that is a list of links."""

    def places(root: Path) -> Iterator[Place]:
        for page in sorted(root.glob(pages)):
            for link in LexborHTMLParser(page.read_bytes()).css(links):
                href = link.attrs.sget("href")
                yield _place(page.parent, page.name + href if href.startswith("#") else href)

    return places


def _javadoc(root: Path) -> Iterator[Place]:
    script = (root / "member-search-index.js").read_text()
    for member in json.loads(script[script.index("[") : script.rindex("]") + 1]):
        yield root / member["p"].replace(".", "/") / f"{member['c']}.html", member.get("u", member["l"])


def _devhelp(root: Path) -> Iterator[Place]:
    for book in sorted(root.glob("g*/*.devhelp2")):
        for keyword in ElementTree.parse(book).iterfind(".//{*}keyword"):
            if keyword.get("type"):  # the others are chapters and terms
                yield _place(book.parent, keyword.attrib["link"])


def _erlang(root: Path) -> Iterator[Place]:
    """An `.eix` file lists each module's page, and then its functions."""
    for index in sorted(root.rglob("*.eix")):
        for module in re.split(r'(?m)^\{"', index.read_text())[1:]:
            page = index.parent / module.partition('"')[0]
            yield from ((page, anchor) for anchor in re.findall(r'(?m)^ +\{".*", "(.+)"\}', module))


def _inventory(root: Path) -> Iterator[Place]:
    for line in zlib.decompress((root / "objects.inv").read_bytes().split(b"\n", 4)[4]).decode().splitlines():
        if found := re.match(r"(\S+) (?:py|c):(?!module|functionParam)\w+ \S+ (\S+)", line):
            yield _place(root, found[2].replace("$", found[1]))


REFERENCES: dict[str, tuple[Path, Callable[[Path], Iterator[Place]]]] = {
    "CppUnit (Doxygen)": (DOCS / "libcppunit-doc/html", _linked("[fgn]*[sl]*.html", ".contents li a.el")),
    "Commons Lang (Javadoc)": (DOCS / "libcommons-lang3-java/api", _javadoc),
    "Rust's std (rustdoc)": (DOCS / "rust-doc/html/std", _linked("**/*.html", ".sidebar .block li a[href*='.']")),
    "lens (Haddock)": (DOCS / "libghc-lens-doc/html", _linked("doc-index-All.html", "#index a")),
    "GLib (gtk-doc)": (DOCS.parent / "gtk-doc/html", _devhelp),
    "Erlang": (DOCS / "erlang-doc", _erlang),
    "Asciidoctor (RDoc)": (DOCS / "asciidoctor-doc/html", _linked("table_of_contents.html", "li.method a")),
}
INDEXED = REFERENCES | {"Python (Sphinx)": (DOCS / "python3.11/html", _inventory)}


def anchored(places: Iterator[Place]) -> tuple[int, list[Place]]:
    """How many names are listed, and those that are no section. An entry whose place the site lacks is not counted."""
    by_page: dict[Path, set[str]] = defaultdict(set)
    for page, anchor in places:
        if anchor:
            by_page[page].add(anchor)
    listed, missed = 0, []
    for page, anchors in by_page.items():
        if page.is_file():
            html = page.read_bytes()
            ids = {node.id or node.attrs.get("name") for node in LexborHTMLParser(html).css("[id],a[name]")}
            found = {section["anchor"] for section in json.loads(read_page(html).metadata or "{}").get("sections", [])}
            there = ids & {*anchors, *map(unquote, anchors)}
            listed += len(there)
            missed += [(page, anchor) for anchor in sorted(filter(None, there - found))]
    return listed, missed
