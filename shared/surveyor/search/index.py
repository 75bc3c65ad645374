"""A search index: the pages of one source, with their texts, in one private SQLite file.

Our own pages, the bookmarks and each mirror have a file each, so that one's pages cannot leak into another's.

Texts and their full-text index lie in shards: groups of tables of bounded size, to which rows are only added. Deleting
rows would not erase a page: FTS5 only marks what is deleted (its `secure-delete` needs a newer SQLite than Debian 12
has), and a B-tree can keep copies of rows that it has moved. So to erase a page, we copy the other pages out of its
shard and drop the shard's tables, which `secure_delete` overwrites.
"""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from surveyor.entries import digest, uses_of
from surveyor.errors import StoreError, UsageError
from surveyor.http import editions, urls
from surveyor.search.passages import LONGEST, Passage, cut, indexed_text
from surveyor.search.scope import scope_tags
from surveyor.search.words import TOKENIZER, hashed
from surveyor.store import sqlite

FILE_VERSION = 3  # of the tables. A change needs a migration
INDEX_VERSION = 3  # of what is derived from the texts. After a change, it is derived again
SHARD_CHARACTERS = 24_000_000  # larger shards make a query quicker, and a withdrawal slower

# A passage's id is its page's id, then its number in the page, then its length in 16 steps. So a list of ids is enough
# to group matches by page and to favour short passages.
PAGE_SHIFT, LENGTH_STEPS = 24, 16

OWN, BOOKMARK = "local", "bookmark"  # a mirror's pages name its SOURCE, which is a URL or an absolute path
REDIRECTS = "redirects"  # a note in the bookmarks' file: from each URL that was typed to the one that was kept

_CACHE_KILOBYTES = 16_000  # a query reads the same parts of every shard for each of its terms
_BUSY_SECONDS = 600  # another process may be filling the index
_POSTED_AT_ONCE = 5000  # passages
# Postings gathered in memory before FTS5 writes a segment, and segments merged at once. Both spare it merging.
_TUNING = (("hashsize", 16 << 20), ("automerge", 8))

_RECORD = "url, sha256, fetched_at, ledger_index, meta_sha256"
_DERIVED = "canonical, weight, passages, shard, family, subject, outline"
_TABLES = (
    "CREATE TABLE IF NOT EXISTS note (name TEXT PRIMARY KEY, value TEXT)",
    f"""CREATE TABLE page (id INTEGER PRIMARY KEY AUTOINCREMENT, identity TEXT UNIQUE, {_RECORD}, canonical, weight,
        passages, size, shard)""",
    "CREATE INDEX page_by_text ON page (sha256)",
    # `size` and `passages` count all that was ever added, and `stale` the size of pages since dropped.
    "CREATE TABLE shard (id INTEGER PRIMARY KEY AUTOINCREMENT, first_page, last_page, passages, size, stale)",
    # The shards that still hold an earlier text of a page.
    "CREATE TABLE remnant (identity TEXT, shard, PRIMARY KEY (identity, shard)) WITHOUT ROWID",
    # Current pages whose texts have not been read yet.
    f"CREATE TABLE pending (identity TEXT UNIQUE, {_RECORD})",
)
# What format 3 adds to those. They are filled when the pages are indexed again.
_COPIES = (
    *(f"ALTER TABLE page ADD {column}" for column in ("family", "subject", "outline")),
    "CREATE INDEX page_by_family ON page (family)",
)
_SHARD_TABLES = {
    "words": f"VIRTUAL TABLE {{}} USING fts5(text, content='', columnsize=0, tokenize='{TOKENIZER}')",
    "passage": "TABLE {} (id INTEGER PRIMARY KEY, start, level, anchor, path, text)",
    "about": "TABLE {} (page INTEGER PRIMARY KEY, title, meta)",
    "vectors": "TABLE {} (page INTEGER PRIMARY KEY, data)",  # filled by `semantic`
}


Progress = Callable[[str, int, int], None]
"""Is told what is being done, how many pages are done, and how many there are in all."""


def no_progress(doing: str, done: int, total: int) -> None:
    pass


class Damaged(StoreError):
    """SQLite found the file corrupt."""


class IndexedPage(NamedTuple):
    """Which text a page held, and when."""

    url: str
    sha256: str
    fetched_at: str
    ledger_index: int | None  # None for a bookmark
    meta_sha256: str | None = None


class PageRow(NamedTuple):
    id: int
    record: IndexedPage
    canonical: str | None
    weight: float
    passages: int
    shard: int
    family: int  # these three are hashes: of its URL without the version, and as in `passages.Outline`
    subject: int
    outline: int


class Shard(NamedTuple):
    id: int
    first_page: int
    last_page: int
    passages: int
    size: int


class PageVectors(NamedTuple):
    page: int
    url: str
    data: bytes


class SearchIndex:
    def __init__(self, db: sqlite3.Connection, *, read_only: bool = False) -> None:
        self.db, self.read_only = db, read_only
        self._copied = False
        self._is_searched = True  # what `uses` say, during a change
        self._unposted: list[tuple[int, int, str]] = []  # shard, passage id, indexed text
        self._doomed: set[int] = set()  # shards to drop before the change ends

    def note(self, name: str) -> Any:
        found = self.db.execute("SELECT value FROM note WHERE name = ?", (name,)).fetchone()
        return json.loads(found[0]) if found else None

    @property
    def source(self) -> str:
        return str(self.note("source") or OWN)

    @property
    def uses(self) -> list[str]:
        """Without `search`, texts are kept but their words are not indexed."""
        noted: list[str] | None = self.note("uses")
        return uses_of({}) if noted is None else noted

    def __len__(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM page").fetchone()[0])

    def shards(self) -> list[Shard]:
        return list(map(Shard._make, self.db.execute(f"SELECT {', '.join(Shard._fields)} FROM shard ORDER BY id")))

    def pages(self, ids: Collection[int] | None = None) -> list[PageRow]:
        """All of them, or those of these ids that have not been dropped."""
        if ids is None:
            return self._rows("1")
        return self._rows("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def page(self, url: str) -> PageRow | None:
        return next(iter(self._rows("identity = ?", urls.identity(url))), None)

    def page_as_typed(self, url: str) -> PageRow | None:
        """A bookmark is also known by the URL that was typed, if that redirected to it."""
        return self.page(url) or self.page((self.note(REDIRECTS) or {}).get(urls.identity(url), url))

    def holders(self, sha256: str) -> list[PageRow]:
        return self._rows("sha256 = ?", sha256)

    def family(self, page: PageRow) -> list[PageRow]:
        """The pages whose URLs are this one's, apart from the version."""
        return self._rows("family = ?", page.family)

    def _rows(self, condition: str, *values: object) -> list[PageRow]:
        sql = f"SELECT id, {_RECORD}, {_DERIVED} FROM page WHERE {condition} ORDER BY id"
        return [PageRow(row[0], IndexedPage._make(row[1:6]), *row[6:]) for row in self.db.execute(sql, values)]

    def readings(self) -> Iterator[tuple[str, str]]:
        """The URL of every current page, pending ones too, and when it was read."""
        return self.db.execute("SELECT url, fetched_at FROM page UNION ALL SELECT url, fetched_at FROM pending")

    def pending(self, limit: int = -1) -> list[IndexedPage]:
        sql = f"SELECT {_RECORD} FROM pending ORDER BY rowid LIMIT ?"
        return list(map(IndexedPage._make, self.db.execute(sql, (limit,))))

    def pending_count(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM pending").fetchone()[0])

    def passage(self, page: PageRow, passage_id: int) -> Passage:
        """One with no text of its own is given that of the line which it shares."""
        sql = f"SELECT start, level, anchor, path, text FROM passage_{page.shard} WHERE id = ?"
        passage = Passage._make(self.db.execute(sql, (passage_id,)).fetchone())
        if passage.text:
            return passage
        sql = f"SELECT text FROM passage_{page.shard} WHERE id > ? AND text != '' LIMIT 1"
        return passage._replace(text=self.db.execute(sql, (passage_id,)).fetchone()[0])

    def passage_after(self, page: PageRow, passage_id: int) -> Passage | None:
        sql = f"SELECT min(id) FROM passage_{page.shard} WHERE id > ? AND id < ?"
        (following,) = self.db.execute(sql, (passage_id, page.id + 1 << PAGE_SHIFT)).fetchone()
        return self.passage(page, following) if following else None

    def passages(self, page: PageRow) -> dict[int, Passage]:
        sql = f"SELECT * FROM passage_{page.shard} WHERE id >= ? AND id < ? ORDER BY id"
        rows = self.db.execute(sql, (page.id << PAGE_SHIFT, page.id + 1 << PAGE_SHIFT))
        return {row[0]: Passage._make(row[1:]) for row in rows}

    def opening(self, page: PageRow, length: int) -> str:
        """The start of its text."""
        sql = f"SELECT text FROM passage_{page.shard} WHERE id >= ? AND id < ?"
        text = ""
        for (part,) in self.db.execute(sql, (page.id << PAGE_SHIFT, page.id + 1 << PAGE_SHIFT)):
            if len(text := text + part) >= length:
                break
        return text[:length]

    def text(self, page: PageRow) -> str:
        return "".join([passage.text for passage in self.passages(page).values()])

    def title(self, page: PageRow) -> str | None:
        title: str | None = self._of_page("title", "about", page)
        return title

    def meta(self, page: PageRow) -> bytes | None:
        meta: bytes | None = self._of_page("meta", "about", page)
        return meta

    def pages_without_vectors(self) -> list[PageRow]:
        with self.snapshot():
            missing = "id BETWEEN ? AND ? AND id NOT IN (SELECT page FROM vectors_{})"
            shards = self.shards()
            return [
                page for each in shards for page in self._rows(missing.format(each.id), each.first_page, each.last_page)
            ]

    def vectors(self) -> Iterator[list[PageVectors]]:
        """Those of the current pages, in the order of their ids, some at a time."""
        for shard in self.shards():
            rows = self.db.execute(f"SELECT id, url, data FROM vectors_{shard.id} JOIN page ON id = page ORDER BY page")
            while batch := rows.fetchmany(200):
                yield list(map(PageVectors._make, batch))

    def _of_page(self, column: str, table: str, page: PageRow) -> Any:
        found = self.db.execute(f"SELECT {column} FROM {table}_{page.shard} WHERE page = ?", (page.id,)).fetchone()
        return found and found[0]

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads within this see the same pages and shards, whatever other processes change."""
        with self.db:
            self.db.execute("BEGIN")
            yield

    @contextmanager
    def changing(self) -> Iterator[None]:
        """The methods below are for use within this. All their changes are made, or none.

        A file that cannot be written is copied first, and the changes last until the index is closed.
        """
        if self.read_only and not self._copied:
            with closing(self.db) as original:
                self.db, self._copied = _connect(""), True
                original.backup(self.db)
        self._unposted, self._doomed = [], set()
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            self._is_searched = not _version(self) or "search" in self.uses
            yield
            self._doomed.update(shard for (shard,) in self.db.execute("SELECT id FROM shard WHERE stale * 2 > size"))
            self._post()
            for shard in sorted(self._doomed):
                self._drop_shard(shard)
        if self._doomed:
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def set_note(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO note VALUES (?, ?)", (name, json.dumps(value)))

    def set_uses(self, uses: list[str]) -> None:
        if ("search" in uses) != ("search" in self.uses):
            self.reindex()
        self.set_note("uses", uses)
        self._is_searched = "search" in uses

    def expect(self, record: IndexedPage) -> None:
        """Make this the page's record. Unless the index has that very text and metadata, the page becomes pending."""
        identity = urls.identity(record.url)
        sql = "UPDATE page SET fetched_at = ?, ledger_index = ? WHERE identity = ? AND sha256 = ? AND meta_sha256 IS ?"
        values = (record.fetched_at, record.ledger_index, identity, record.sha256, record.meta_sha256)
        if not self.db.execute(sql, values).rowcount:
            self.drop(record.url)
            self.db.execute("INSERT INTO pending VALUES (?, ?, ?, ?, ?, ?)", (identity, *record))

    def put(self, record: IndexedPage, text: str, meta: bytes | None = None) -> None:
        """The page's text from now on. Raises ValueError, with nothing changed, if the metadata is malformed."""
        title, canonical, weight, subject, outline, passages = cut(record.url, text, meta)
        self.drop(record.url)
        shard, size, identity = self._open_shard(), len(text), urls.identity(record.url)
        family = hashed(editions.edition(identity).page)
        row = (identity, *record, canonical, weight, len(passages), size, shard, family, subject, outline)
        page = self.db.execute(f"INSERT INTO page VALUES (NULL{', ?' * len(row)})", row).lastrowid or 0
        ids = [_passage_id(page, number, passage) for number, passage in enumerate(passages)]
        rows = [(passage_id, *passage) for passage_id, passage in zip(ids, passages, strict=True)]
        self.db.executemany(f"INSERT INTO passage_{shard} VALUES (?, ?, ?, ?, ?, ?)", rows)
        self.db.execute(f"INSERT INTO about_{shard} VALUES (?, ?, ?)", (page, title, meta))
        self.db.execute(
            """UPDATE shard SET first_page = coalesce(first_page, :page), last_page = :page,
               passages = passages + :passages, size = size + :size WHERE id = :shard""",
            {"page": page, "passages": len(passages), "size": size, "shard": shard},
        )
        if self._is_searched:
            tags = scope_tags(record.url)
            texts = [f"{indexed_text(passage, title)} {tags}" for passage in passages]
            self._unposted += [(shard, passage_id, text) for passage_id, text in zip(ids, texts, strict=True)]
            if len(self._unposted) >= _POSTED_AT_ONCE:
                self._post()

    def set_vectors(self, page: PageRow, data: bytes) -> None:
        """Does nothing if the page has been dropped since it was read."""
        if self.pages([page.id]):
            self.db.execute(f"INSERT OR REPLACE INTO vectors_{page.shard} VALUES (?, ?)", (page.id, data))

    def drop(self, url: str) -> bool:
        """Take a page out of search, and say whether it was there. Its text stays on the disk until `erase`."""
        identity = urls.identity(url)
        self.db.execute("DELETE FROM pending WHERE identity = ?", (identity,))
        found = self.db.execute("SELECT id, size, shard FROM page WHERE identity = ?", (identity,)).fetchone()
        if found:
            page, size, shard = found
            self.db.execute("DELETE FROM page WHERE id = ?", (page,))
            self.db.execute("UPDATE shard SET stale = stale + ? WHERE id = ?", (size, shard))
            self.db.execute("INSERT OR IGNORE INTO remnant VALUES (?, ?)", (identity, shard))
        return found is not None

    def erase(self, url: str) -> bool:
        """`drop`, and no word of any text that the page has had is left on the disk once the change ends."""
        held = self.drop(url)
        remnants = self.db.execute("SELECT shard FROM remnant WHERE identity = ?", (urls.identity(url),))
        self._doomed.update(shard for (shard,) in remnants)
        return held

    def clear(self) -> None:
        self.db.execute("DELETE FROM page")
        self.db.execute("DELETE FROM pending")
        self.reindex()

    def reindex(self) -> None:
        """Derive everything again from the stored texts, when the change ends."""
        self._doomed.update(shard.id for shard in self.shards())

    def _open_shard(self) -> int:
        last = self.db.execute("SELECT id, size FROM shard ORDER BY id DESC LIMIT 1").fetchone()
        if last and last[1] < SHARD_CHARACTERS and last[0] not in self._doomed:
            return int(last[0])
        shard = self.db.execute("INSERT INTO shard VALUES (NULL, NULL, NULL, 0, 0, 0)").lastrowid or 0
        for name, definition in _SHARD_TABLES.items():
            self.db.execute(f"CREATE {definition.format(f'{name}_{shard}')}")
        self.db.executemany(f"INSERT INTO words_{shard} (words_{shard}, rank) VALUES (?, ?)", _TUNING)
        return shard

    def _post(self) -> None:
        for shard in dict.fromkeys(shard for shard, _, _ in self._unposted):
            rows = [row[1:] for row in self._unposted if row[0] == shard]
            self.db.executemany(f"INSERT INTO words_{shard} (rowid, text) VALUES (?, ?)", rows)
        self._unposted = []

    def _drop_shard(self, shard: int) -> None:
        """Its current pages move to the newest shard."""
        same_passages = self.note("index_version") == INDEX_VERSION
        for page in self._rows("shard = ?", shard):
            self.put(page.record, self.text(page), self.meta(page))
            if same_passages and (vectors := self._of_page("data", "vectors", page)):
                (moved,) = self._rows("identity = ?", urls.identity(page.record.url))
                self.set_vectors(moved, vectors)
        self._post()
        for name in _SHARD_TABLES:
            self.db.execute(f"DROP TABLE IF EXISTS {name}_{shard}")
        self.db.execute("DELETE FROM remnant WHERE shard = ?", (shard,))
        self.db.execute("DELETE FROM shard WHERE id = ?", (shard,))

    def vacuum(self) -> None:
        """Rewrite the whole file, after a change, so that not even the URL of an erased page is left in it."""
        self.db.execute("VACUUM")
        self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _passage_id(page: int, number: int, passage: Passage) -> int:
    return (page << PAGE_SHIFT) + number * LENGTH_STEPS + len(passage.text) * LENGTH_STEPS // (LONGEST + 1)


def is_writable(path: Path) -> bool:
    """Whether this file can be changed, or made along with its folder."""
    return sqlite.is_writable(next(each for each in (path, *path.absolute().parents) if each.parent.exists()))


def writable(path: Path) -> Path:
    """For a change that has to last."""
    if not is_writable(path):
        raise UsageError(f"{path} cannot be written: the data folder is read-only")
    return path


@contextmanager
def opened(path: Path) -> Iterator[SearchIndex]:
    """Makes the file if there is none, and migrates an old one. SQLite's errors leave as StoreError."""
    try:
        index = _open(path)
        try:
            _prepare(index, path)
            yield index
        finally:
            index.db.close()
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise Damaged(f"{path} is damaged. Try `surveyor search --rebuild`, and failing that delete it.") from error
        raise StoreError(f"{path}: {error}") from error


def _open(path: Path) -> SearchIndex:
    if is_writable(path):
        if not path.exists():  # closing a descriptor of an open database would drop this process's locks on it
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
        return SearchIndex(_connect(path.absolute().as_uri()))
    return SearchIndex(sqlite.connect_read_only(path) if path.exists() else _connect(""), read_only=True)


def _connect(uri: str) -> sqlite3.Connection:
    """An empty `uri` gives a temporary file that has no name."""
    db = sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, cached_statements=512)
    db.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL; PRAGMA page_size = 8192")
    db.execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
    return db


def _prepare(index: SearchIndex, path: Path) -> None:
    version = _version(index)
    if version > FILE_VERSION:
        raise UsageError(f"{path} has format {version}. Upgrade surveyor to open it.")
    if not version and not index.read_only:
        index.db.execute("PRAGMA journal_mode = WAL")
    if version < FILE_VERSION:
        with index.changing():
            _upgrade(index, _version(index))  # asked again, since another process may have done it meanwhile
        if version == 1:
            index.vacuum()
    if index.note("index_version") != INDEX_VERSION:
        with index.changing():
            index.reindex()
        with index.changing():
            index.set_note("index_version", INDEX_VERSION)


def _version(index: SearchIndex) -> int:
    return int(index.db.execute("PRAGMA user_version").fetchone()[0])


def _upgrade(index: SearchIndex, version: int) -> None:
    """Format 1 kept whole texts in `page`, and kept pages that were no longer current.

    Bookmarks and mirrored pages are carried over. Our own are left to be read again from the public store. Either way
    there is no note of how far the ledger has been followed, so it is next replayed from its start.
    """
    if version == FILE_VERSION:
        return
    if version == 1:
        index.db.execute("ALTER TABLE page RENAME TO old_page")
    for statement in (*(_TABLES if version < 2 else ()), *_COPIES, f"PRAGMA user_version = {FILE_VERSION}"):
        index.db.execute(statement)
    if version < 2:
        index.set_note("index_version", INDEX_VERSION)
    if version == 1:
        if index.source != OWN:
            sql = "SELECT text, url, sha256, fetched_at, ledger_index FROM old_page ORDER BY id"
            for text, *record in index.db.execute(sql):
                index.put(IndexedPage(*record), text)
        index.db.execute("DELETE FROM note WHERE name = 'checkpoint'")
        for table in ("old_page", "words", "outline"):
            index.db.execute(f"DROP TABLE IF EXISTS {table}")


def remove(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def own_file(data: Path) -> Path:
    return data / "search" / "own.db"


def bookmark_file(data: Path) -> Path:
    return data / "bookmarks.db"


def mirror_folder(data: Path) -> Path:
    return data / "mirrors"


def mirror_file(data: Path, source: str) -> Path:
    return mirror_folder(data) / f"{digest(source.encode(errors='surrogateescape'))[:16]}.db"


def mirror_files(data: Path) -> list[Path]:
    return sorted(mirror_folder(data).glob("*.db"))


def kept_files(data: Path, *, bookmarks: bool = True) -> list[Path]:
    """The bookmarks' file, if there is one, then the mirrors'."""
    return [path for path in (bookmark_file(data),) if bookmarks and path.exists()] + mirror_files(data)
