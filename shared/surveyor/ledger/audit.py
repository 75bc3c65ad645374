"""Checking a whole ledger: every tile, entry, text and metadata file, and then the survey's conduct."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from surveyor.entries import canonical
from surveyor.errors import ProofError
from surveyor.ledger.conduct import Breach, Conduct
from surveyor.ledger.reader import Log, attempt, files_in_order, in_order
from surveyor.ledger.replay import Holdings, MissingFiles
from surveyor.ledger.schema import is_known
from surveyor.store.layout import text_key
from surveyor.tlog.tiles import ENTRIES, WIDTH, edge, pack

Progress = Callable[[str, int, int], None]  # a stage, how much of it is done, and of how much

MAX_LISTED = 1000
_BUNDLES_AT_ONCE = 4


@dataclass
class Report:
    visits: int = 0
    unknown: int = 0  # entries of a type that this release does not know
    texts: int = 0  # held by some page, present and matching
    metadata: int = 0  # the same, for metadata files
    withdrawn: int = 0  # texts that no page holds any more
    lingering: list[str] = field(default_factory=list)  # the keys of files that are withdrawn, and not deleted yet
    pace: str | None = None  # the wait between requests that is now in force
    refreshed: int = 0  # of the `requests`, those that a person asked for
    requests: int | None = None  # whose conduct was judged; None when the log was too damaged for that
    ledger_faults: list[str] = field(default_factory=list)  # each list stops at MAX_LISTED
    text_faults: list[str] = field(default_factory=list)
    breaches: list[Breach] = field(default_factory=list)
    clock_steps: list[int] = field(default_factory=list)  # the entries at which the clock was set back


def audit(log: Log, progress: Progress) -> Report:
    """Goes on past a fault, to name all that it can. Raises StoreError if the source stops answering."""
    return _Audit(log, progress).run()


class _Audit:
    def __init__(self, log: Log, progress: Progress) -> None:
        self._log, self._progress = log, progress
        self._report, self._holdings, self._conduct = Report(), Holdings(), Conduct()

    def run(self) -> Report:
        report = self._report
        self._check_entries()
        if sound := not report.ledger_faults:
            report.refreshed, report.pace = self._conduct.refreshed, self._conduct.pace
            report.requests, report.clock_steps = self._conduct.requests, self._conduct.clock_steps[:MAX_LISTED]
            report.breaches = list(islice(self._conduct.breaches(), MAX_LISTED))
        if not self._log.source.remote:
            self._check_earlier_partials()
        missing = self._check_files()
        if sound and missing:  # otherwise a withdrawal may be among the entries that could not be read
            self._account_for(missing)
        return report

    def _check_entries(self) -> None:
        log, report, unread = self._log, self._report, 0
        numbers = range(-(-log.size // WIDTH))
        for number, bundle in in_order(log.source, partial(attempt, log.bundle), numbers, _BUNDLES_AT_ONCE):
            if isinstance(bundle, ProofError):
                _list(report.ledger_faults, str(bundle))
                if (unread := unread + 1) == MAX_LISTED:  # a checkpoint can claim any size
                    report.ledger_faults.append(f"{unread:,} bundles could not be read, so the rest were not tried")
                    return
                continue
            for index, data in enumerate(bundle, number * WIDTH):
                try:
                    self._check_entry(index, data)
                except ProofError as error:
                    _list(report.ledger_faults, str(error))
            self._progress("entries", number * WIDTH + len(bundle), log.size)

    def _check_entry(self, index: int, data: bytes) -> None:
        entry = self._log.parse(index, data)
        if not _is_canonical(entry, data):  # with a key given twice, two readers could see two different visits
            raise ProofError(f"entry {index} is not canonical JSON")
        if not is_known(entry):
            self._report.unknown += 1
            return
        self._report.visits += entry["type"] == "visit"
        self._holdings.apply(entry)
        self._conduct.see(index, self._log.whole(entry))

    def _check_earlier_partials(self) -> None:
        """Earlier checkpoints' partial tiles are still served. Over HTTP, C2SP forbids asking for unimplied ones."""
        log = self._log
        try:
            ends = [(tile, log.tree.partials[tile.level]) for tile in edge(log.size)]
            if log.size % WIDTH:
                ends.append((ends[0][0]._replace(level=ENTRIES), log.bundle(log.size // WIDTH)))
            for tile, items in ends:
                for earlier in (tile._replace(width=width) for width in range(1, tile.width)):
                    data = log.source.get(earlier.key, earlier.max_bytes)
                    if data is not None and data != pack(tile.level, items[: earlier.width]):
                        raise ProofError(f"{earlier.key}, of an earlier checkpoint, is not what was signed")
        except ProofError as error:
            _list(self._report.ledger_faults, str(error))

    def _check_files(self) -> set[str]:
        """Returns the keys of the files that some page holds and that are missing."""
        report, holders, missing = self._report, self._holdings.holders, set()
        for done, (key, data) in enumerate(files_in_order(self._log, holders, lambda key: key), 1):
            if isinstance(data, ProofError):
                _list(report.text_faults, str(data))
            elif holders[key] and data is None:
                missing.add(key)
            else:
                self._count(key, held=bool(holders[key]))
                if data is not None and not holders[key]:
                    _list(report.lingering, key)
            self._progress("texts", done, len(holders))
        return missing

    def _account_for(self, missing: set[str]) -> None:
        """A missing file is a fault unless every page that held it has been withdrawn since the audit began."""
        lost: dict[str, str] = {}  # a page that still holds each
        files = MissingFiles(self._log)
        files.refresh()
        for page, keys in self._holdings.files.items():
            if not files.was_withdrawn(page):
                lost |= dict.fromkeys(missing.intersection(keys), page)
        for key in sorted(missing):
            if key in lost:
                _list(self._report.text_faults, files.fault(lost[key], key))
            else:  # it may even have been read again by now
                self._count(key, held=self._log.file(key) is not None)

    def _count(self, key: str, *, held: bool) -> None:
        is_text = key.startswith(text_key(""))
        self._report.texts += held and is_text
        self._report.metadata += held and not is_text
        self._report.withdrawn += is_text and not held


def _is_canonical(entry: object, data: bytes) -> bool:
    try:
        return canonical(entry) == data
    except ValueError:
        return False


def _list(found: list[str], line: str) -> None:
    if len(found) < MAX_LISTED and line not in found:
        found.append(line)
