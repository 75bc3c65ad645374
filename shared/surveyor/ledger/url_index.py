"""The public index from a URL to its ledger entries. It is a hint and proves nothing: check each entry's own URL.

docs/proof.md describes the files. In short, a URL's name is the first 12 hex digits of the SHA-256 of
`urls.identity(url)`, and its rows are `name|held|other|linked|states|arrivals`: see `Postings`.

The files form a buffer tree: new rows go into the root, and a full file passes its largest group of rows down to a
child. So a tick writes the root and now and then one more file, however large the corpus is.
"""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from surveyor.entries import canonical, digest
from surveyor.errors import ProofError
from surveyor.http import urls
from surveyor.ledger.replay import holding
from surveyor.ledger.schema import Entry
from surveyor.ledger.versions import reading_of
from surveyor.store.ports import Files
from surveyor.tlog.source import Source

FILE_BYTES = 64_000  # of rows; a fuller file passes some down
SETTINGS = "settings"  # stands in for a URL, under whose `other` the settings entries are listed
UNKNOWN = ""  # the tag of a posting from a row that had no tags
_CUT = "cut"  # the tag of the oldest posting kept, when earlier ones were dropped
_VERSION = 1
_MAX_BYTES = 8 * 2**20
_NAME_DIGITS = 12
_DEEPEST = 4
_VISITS_KEPT, _STATES_KEPT, _LINKS_KEPT, _ARRIVALS_KEPT = 100, 1000, 10, 40
_DIGITS = "0123456789abcdef"


@dataclass
class Postings:
    """A URL's ledger indexes, in rising order."""

    held: list[int] = field(default_factory=list)  # visits that gave it a text, or withdrew it
    other: list[int] = field(default_factory=list)  # its other visits, and its `links` entries
    linked: list[int] = field(default_factory=list)  # entries that followed a link to it
    # The first and last reading of each version, with `Version.tag`.
    states: dict[int, str] = field(default_factory=dict, compare=False)
    # The latest redirect from each page that led here, with the start of that page's name.
    arrivals: dict[int, str] = field(default_factory=dict, compare=False)

    @property
    def visits(self) -> list[int]:
        return sorted(self.held + self.other)

    @property
    def visits_from(self) -> int:
        """Before this index, `visits` may have gaps."""
        return max((kept[-_VISITS_KEPT] for kept in (self.held, self.other) if len(kept) >= _VISITS_KEPT), default=0)

    @property
    def states_from(self) -> int:
        """Before this index, `states` may have gaps."""
        return max((index for index, tag in self.states.items() if tag == _CUT), default=0)


@dataclass
class _Node:
    size: int = 0
    below: str = ""
    rows: list[str] = field(default_factory=list)


def name_of(url: str) -> str:
    return digest(urls.identity(url).encode())[:_NAME_DIGITS]


class UrlIndex:
    """Looks URLs up, reading each file once. Raises ProofError if a file is missing or malformed."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._nodes: dict[str, _Node] = {}

    @property
    def covered(self) -> int:
        """How many entries are indexed."""
        return self._node("").size

    def postings(self, url: str) -> Postings:
        name, rows = name_of(url), []
        for depth in range(_DEEPEST + 1):
            node = self._node(name[:depth])
            rows += node.rows[bisect_left(node.rows, name) : bisect_left(node.rows, f"{name}~")]
            if name[depth] not in node.below:
                break
        postings = _unite(rows)
        postings.states, postings.arrivals = _ends_of_runs(postings.states), _latest_of_each(postings.arrivals)
        return postings

    def _node(self, prefix: str) -> _Node:
        if prefix not in self._nodes:
            if (data := self._source.get(_key(prefix), _MAX_BYTES)) is None:
                raise ProofError(f"{_key(prefix)} is missing")
            self._nodes[prefix] = _decode(_key(prefix), data)
        return self._nodes[prefix]


class Indexer:
    """Adds entries to our own index. A crash, or a race with another indexer, at worst leaves some rows twice."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._root = self._read("")

    @property
    def size(self) -> int:
        return self._root[1].size

    def add(self, entries: Iterable[tuple[int, Entry]], size: int) -> None:
        """Call once, with the whole entries from `self.size` up to `size`."""
        self._root[1].size = size
        self._push("", *self._root, _rows(entries))

    def _read(self, prefix: str) -> tuple[bytes | None, _Node]:
        data = self._files.get(_key(prefix))
        return data, _Node() if data is None else _decode(_key(prefix), data)

    def _push(self, prefix: str, old: bytes | None, node: _Node, new_rows: list[str]) -> None:
        """A file is written after those below it and read before them, so a reader never misses a moving row."""
        rows = sorted(node.rows + new_rows)
        excess = _weight(rows) - FILE_BYTES
        if excess > 0 and len(prefix) == _DEEPEST:
            rows = _merged(rows)
        elif excess > 0:
            bounds = [*(bisect_left(rows, prefix + digit) for digit in _DIGITS), len(rows)]
            groups = {digit: rows[start:stop] for digit, (start, stop) in zip(_DIGITS, pairwise(bounds), strict=True)}
            for digit in sorted(_DIGITS, key=lambda digit: -_weight(groups[digit])):
                if excess > 0:
                    excess -= _weight(group := groups.pop(digit))
                    data, child = self._read(prefix + digit)
                    if data is None and digit in node.below:
                        raise ProofError(f"{_key(prefix + digit)} is missing")
                    self._push(prefix + digit, data, child, _merged(group))
                    node.below = "".join(sorted({*node.below, digit}))
            rows = [row for group in groups.values() for row in group]
        content = {"v": _VERSION, "below": node.below, "rows": rows} | ({} if prefix else {"size": node.size})
        self._files.swap(_key(prefix), old, canonical(content))


def clear(files: Files) -> None:
    """The root is deleted first. Any file that survives a crash holds only rows that rebuilding will add again."""
    for key in (_key(""), *files.keys("index/")):
        files.delete(key)


def _key(prefix: str) -> str:
    return f"index/{prefix or 'root'}.json"


def _weight(rows: list[str]) -> int:
    return sum(map(len, rows)) + 3 * len(rows)


def _decode(key: str, data: bytes) -> _Node:
    try:
        content = json.loads(data)
        node = _Node(content.get("size", 0), content["below"], content["rows"])
        "".join([node.below, *node.rows])  # the quickest check that they are all text
        if content["v"] == _VERSION and isinstance(node.size, int) and node.size >= 0 and isinstance(node.rows, list):
            return node
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise ProofError(f"{key} is malformed")


def _rows(entries: Iterable[tuple[int, Entry]]) -> list[str]:
    found: defaultdict[str, Postings] = defaultdict(Postings)
    linked: defaultdict[str, list[int]] = defaultdict(list)  # apart, since most URLs of a batch are only linked to
    for index, entry in entries:
        if entry["type"] == "settings":
            found[SETTINGS].other.append(index)
        if entry["type"] not in ("visit", "links"):
            continue
        own = found[entry["url"]]
        (own.held if holding(entry) else own.other).append(index)
        for link in entry["links"] or ():
            linked[link].append(index)
        if reading := reading_of(index, entry):
            own.states[index] = reading.version.tag
            if target := reading.version.moved_to:
                found[target].arrivals[index] = name_of(reading.url)[:8]
    for url, postings in found.items():
        postings.linked = linked.pop(url, [])
    rows = [_row(name_of(url), postings) for url, postings in found.items()]
    return rows + [f"{name_of(url)}|||{_linked_cell(indexes)}||" for url, indexes in linked.items()]


def _row(name: str, postings: Postings) -> str:
    held, other = _cell(postings.held[-_VISITS_KEPT:]), _cell(postings.other[-_VISITS_KEPT:])
    states, arrivals = _tagged_cell(_ends_of_runs(postings.states)), _tagged_cell(_latest_of_each(postings.arrivals))
    return f"{name}|{held}|{other}|{_linked_cell(postings.linked)}|{states}|{arrivals}"


def _cell(indexes: list[int]) -> str:
    return ",".join(map(str, indexes)) if indexes else ""


def _linked_cell(indexes: list[int]) -> str:
    return _cell(indexes[:_LINKS_KEPT] + indexes[-_LINKS_KEPT:] if len(indexes) > 2 * _LINKS_KEPT else indexes)


def _ends_of_runs(states: dict[int, str]) -> dict[int, str]:
    """Of consecutive readings that found one version, only the first and the last are kept."""
    if len(states) < 3:
        return states
    runs = [(tag, list(run)) for tag, run in groupby(states.items(), lambda posting: posting[1])]
    kept = [each for tag, run in runs for each in (run if tag == UNKNOWN or len(run) < 3 else (run[0], run[-1]))]
    if len(kept) > _STATES_KEPT:
        kept = [(kept[-_STATES_KEPT][0], _CUT), *kept[1 - _STATES_KEPT :]]
    return dict(kept)


def _latest_of_each(arrivals: dict[int, str]) -> dict[int, str]:
    if len(arrivals) < 2:
        return arrivals
    latest = {tag or index: (index, tag) for index, tag in arrivals.items()}
    return dict(sorted(latest.values())[-_ARRIVALS_KEPT:])


def _tagged_cell(tags: dict[int, str]) -> str:
    return ",".join([f"{index}:{tag}" for index, tag in tags.items()]) if tags else ""


def _unite(rows: Sequence[str]) -> Postings:
    if not rows:
        return Postings()
    try:
        held, other, linked, states, arrivals = map(_joined, zip(*map(_cells, rows), strict=True))
        return Postings(_indexes(held), _indexes(other), _indexes(linked), _tags(states), _tags(arrivals))
    except ValueError:
        raise ProofError("index/ has a malformed row") from None


def _joined(cells: Iterable[str]) -> str:
    return ",".join(filter(None, cells))


def _indexes(cell: str) -> list[int]:
    return sorted(set(map(int, cell.split(",")))) if cell else []


def _cells(row: str) -> list[str]:
    """A row's five lists. Earlier releases wrote three: any of their visits may be a state, and any link a redirect."""
    cells = row.split("|")[1:]
    if len(cells) != 3:
        return cells
    held, other, linked = cells
    cuts = [f"{cell.partition(',')[0]}:{_CUT}" for cell in (held, other) if cell.count(",") + 1 >= _VISITS_KEPT]
    return [*cells, _joined([held, other, *cuts]), linked]


def _tags(cell: str) -> dict[int, str]:
    """Where an index has two tags, a cut wins, and then a known tag."""
    if not cell:
        return {}
    postings = [posting.partition(":") for posting in cell.split(",")]
    return {index: tag for index, _, tag in sorted([(int(index), tag == _CUT, tag) for index, _, tag in postings])}


def _merged(rows: list[str]) -> list[str]:
    """Sorted rows, with one for each name."""
    merged = []
    for name, group in groupby(rows, lambda row: row[:_NAME_DIGITS]):
        same = list(group)
        merged.append(same[0] if len(same) == 1 else _row(name, _unite(same)))
    return merged
