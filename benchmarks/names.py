"""Names to search for, taken from each API reference's own index, with the places where they are defined."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from benchmarks.references import DOCS, INDEXED


class Name(NamedTuple):
    owner: str  # as people write it before the name, such as `Vec::`. Empty if there is none
    name: str
    page: Path
    anchor: str


def _from_anchors(reference: str, name: str, owner: Callable[[Path, str], str]) -> Callable[[], Iterator[Name]]:
    """For an index whose anchors spell the names."""

    def names() -> Iterator[Name]:
        root, places = INDEXED[reference]
        for page, anchor in places(root):
            if found := re.fullmatch(name, unquote(anchor)):
                yield Name(owner(page, anchor), found[1], page, unquote(anchor))

    return names


def _from_links(root: Path, pages: str, links: str) -> Iterator[Name]:
    """For an index whose links' texts are the names."""
    for page in sorted(root.glob(pages)):
        for link in LexborHTMLParser(page.read_bytes()).css(links):
            target, _, anchor = link.attrs.sget("href").partition("#")
            if anchor and re.fullmatch(r"\w+", link.text()):
                yield Name("", link.text(), root / target, unquote(anchor))


def _doxygen() -> Iterator[Name]:
    for page in sorted((root := DOCS / "libcppunit-doc/html").glob("*-members.html")):
        for row in LexborHTMLParser(page.read_bytes()).css("table.directory tr"):
            if len(links := row.css("td > a.el")) > 1 and re.fullmatch(r"\w+", links[0].text()):
                target, _, anchor = links[0].attrs.sget("href").partition("#")
                yield Name(f"{links[-1].text().partition('<')[0]}::", links[0].text(), root / target, anchor)


def _devhelp() -> Iterator[Name]:
    for book in sorted((DOCS / "libglib2.0-doc").glob("*/*.devhelp2")):
        for name, page, anchor in re.findall(
            r'type="\w+" name="(?:\w+ )?(\w+)\W*" link="(.*?)#(.*?)"', book.read_text()
        ):
            yield Name("", name, book.parent / page, anchor)


def _sphinx_owner(page: Path, anchor: str) -> str:
    return "".join(f"{part}." for part in anchor.removeprefix("c.").split(".")[-2:-1])


_GAP, _MAXIMA = Path("/usr/share/gap/doc/ref"), DOCS / "maxima-doc/html"
_RUST = r"(?:(?:ty)?method|variant|structfield|associatedconstant)\.(\w+)(?:-\d+)?"

# For each, the folder that is indexed, and its names.
NAMED: dict[str, tuple[Path, Callable[[], Iterator[Name]]]] = {
    reference: (INDEXED[reference][0], _from_anchors(reference, name, owner))
    for reference, name, owner in (
        ("Python (Sphinx)", r"(?:\w+\.)*(\w+)", _sphinx_owner),
        ("Commons Lang (Javadoc)", r"(\w+)(?:\(.*)?", lambda page, _: f"{page.stem}."),
        ("Rust's std (rustdoc)", _RUST, lambda page, _: f"{page.stem.partition('.')[2]}::"),
        ("lens (Haddock)", r"[vt]:(\w+)", lambda page, _: f"{page.stem.replace('-', '.')}."),
        ("Erlang", r"(\w+)-\d+", lambda page, _: f"{page.stem}:"),
        ("Asciidoctor (RDoc)", r"method-[ic]-([a-z_]\w*)", lambda page, _: f"{page.stem}#"),
    )
} | {
    "CppUnit (Doxygen)": (DOCS / "libcppunit-doc/html", _doxygen),
    "GLib (gtk-doc)": (DOCS / "libglib2.0-doc", _devhelp),
    "Maxima (Texinfo)": (_MAXIMA, lambda: _from_links(_MAXIMA, "maxima_377.html", "td a[href*='#index-']")),
}


def sample(names: Iterator[Name], size: int, seed: int) -> dict[str, dict[str, set[tuple[Path, str]]]]:
    """For "plain" and "qualified", some queries. Each has every place that the index gives for it, as written."""
    places: dict[str, dict[str, set[tuple[Path, str]]]] = {"plain": defaultdict(set), "qualified": defaultdict(set)}
    for owner, name, page, anchor in names:
        if page.is_file():
            if owner.rstrip(".:") != name:  # a class's name alone means the class, and not its constructor
                places["plain"][name].add((page, anchor))
            if owner:
                places["qualified"][owner + name].add((page, anchor))
    chance = random.Random(seed)
    return {
        kind: {query: known[query] for query in chance.sample(sorted(known), min(size, len(known)))}
        for kind, known in places.items()
        if known
    }
