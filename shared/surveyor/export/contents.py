"""The texts and metadata of an export's pages. Each is fetched and checked once, then kept in a temporary database."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydantic import ValidationError

from surveyor.export.filters import has_language, is_link_list
from surveyor.export.manifest import Selection
from surveyor.export.snapshot import CurrentPage
from surveyor.extract import metadata
from surveyor.extract.metadata import Metadata, Section
from surveyor.ledger.duplicates import canonical_of
from surveyor.ledger.reader import MAX_TEXT_BYTES, Log, in_order
from surveyor.ledger.replay import decoded
from surveyor.ledger.schema import malformed
from surveyor.store.layout import meta_key, text_key
from surveyor.tlog.source import TooLarge

_PAGES_AT_ONCE = 16
_EARLY_BYTES = 2 << 20  # a longer file waits for its turn, so that memory never holds several
_SCHEMA = """
CREATE TABLE text (sha256 TEXT PRIMARY KEY, text);
CREATE TABLE sections (page TEXT PRIMARY KEY, metadata);
CREATE TABLE content (
    page TEXT PRIMARY KEY, url, sha256, length, title, lang, license, heading, canonical, is_link_list
);
"""


class Content(NamedTuple):
    """A row of the table `content`."""

    page: str
    url: str
    sha256: str
    length: int  # of the text
    title: str | None
    lang: str | None
    license: str | None
    heading: str | None  # the first one, or else the title
    canonical: str | None  # see `canonical_of`
    is_link_list: bool


class Body(NamedTuple):
    """What a page's rows take from its text and metadata files."""

    text: str
    title: str | None
    lang: str | None
    license: str | None
    sections: list[Section]  # empty unless the selection asks for sections


class Missing(NamedTuple):
    page: CurrentPage
    key: str  # of the file in the public store


class _Read(NamedTuple):
    text: str | None  # None for a page in a language that was not asked for
    metadata: Metadata


class Contents:
    """Adds the tables `content`, `text` and `sections` to a snapshot's database."""

    def __init__(self, log: Log, db: sqlite3.Connection, selection: Selection) -> None:
        self._log, self._db, self._selection = log, db, selection
        for statement in _SCHEMA.split(";"):  # `executescript` would end the transaction that keeps writes cheap
            db.execute(statement)

    def load(self, pages: Iterable[CurrentPage]) -> Iterator[Missing | None]:
        """Yields once for each page not yet loaded: None, or the file that it lacks. A damaged file is a ProofError."""

        def early(page: CurrentPage) -> _Read | Missing | None:
            try:
                return self._read(page, _EARLY_BYTES)
            except TooLarge:
                return None

        new = (page for page in pages if self.get(page.page) is None)
        for page, found in in_order(self._log.source, early, new, _PAGES_AT_ONCE):
            if isinstance(found := found or self._read(page, MAX_TEXT_BYTES), Missing):
                yield found
            else:
                self._keep(page, found.text or "", found.metadata, found.text is not None)
                yield None

    def get(self, page: str) -> Content | None:
        found = self._db.execute("SELECT * FROM content WHERE page = ?", (page,)).fetchone()
        return Content._make(found) if found else None

    def text(self, page: str) -> str | None:
        """None for a page that was not loaded, or is in a language that was not asked for."""
        found = self._db.execute("SELECT lang, text FROM content JOIN text USING (sha256) WHERE page = ?", (page,))
        return next((text for lang, text in found if has_language(lang, self._selection.lang)), None)

    def canonical(self, page: str) -> str | None:
        content = self.get(page)
        return content.canonical if content else None

    def body(self, page: str) -> Body | None:
        """None when `text` is."""
        content, text = self.get(page), self.text(page)
        if content is None or text is None:
            return None
        stored = self._db.execute("SELECT metadata FROM sections WHERE page = ?", (page,)).fetchone()
        sections = metadata.load(text, stored[0]).sections if stored else []
        return Body(text, content.title, content.lang, content.license, sections)

    def _read(self, page: CurrentPage, limit: int) -> _Read | Missing:
        described = None
        if page.meta_sha256:
            if (stored := self._log.meta(page.meta_sha256, limit)) is None:
                return Missing(page, meta_key(page.meta_sha256))
            try:
                described = metadata.load("", stored)
            except ValidationError as error:
                raise malformed(meta_key(page.meta_sha256), error) from None
        if not has_language(described.lang if described else None, self._selection.lang):
            return _Read(None, described or Metadata())
        if (text := decoded(page.sha256, self._log.text(page.sha256, limit))) is None:
            return Missing(page, text_key(page.sha256))
        return _Read(text, described or metadata.load(text, None))

    def _keep(self, page: CurrentPage, text: str, described: Metadata, wanted: bool) -> None:
        heading = described.sections[0].title if described.sections else described.title
        link_list = not self._selection.all and is_link_list(page.url, text, described)
        facts = (
            described.title,
            described.lang,
            described.license,
            heading,
            canonical_of(page.url, described),
            link_list,
        )
        self._db.execute(f"INSERT INTO content VALUES (?{', ?' * 9})", (*page[:3], len(text), *facts))
        if wanted:
            self._db.execute("INSERT OR IGNORE INTO text VALUES (?, ?)", (page.sha256, text))
        if wanted and self._selection.sections:
            sections = described.model_dump_json(include={"sections"})
            self._db.execute("INSERT INTO sections VALUES (?, ?)", (page.page, sections))
